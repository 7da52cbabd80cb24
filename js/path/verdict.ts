/** The header's verdict, with a bar of the path by cause. */

import { html, nothing } from "lit-html";
import { whileWaiting } from "../core/answer";
import type { Part } from "../core/feature";
import { formatDuration, formatShare } from "../core/format";
import { prose } from "../core/prose";
import { CAUSES } from "./causes";
import { pathOf } from "./model";
import type { Verdict } from "./questions.generated";

const MOST_NAMED = 3;
const LEAST_NAMED_SHARE = 0.005;

export const verdictLines: Part = (context) => {
  const model = pathOf(context);
  return () => {
    const { verdict, diagnosis } = model;
    const waiting = whileWaiting(context.store.source, "Finding what limits the step…");
    const stepCount = verdict.value?.step === null ? diagnosis.value?.steps.length : 1;
    return html`<div class="npl-diagnosis">
        ${
          verdict.value
            ? [sentence(verdict.value), causeBar(verdict.value, stepCount || 1)]
            : html`<p class="npl-muted npl-fill">${waiting}</p>`
        }
      </div>
      ${diagnosis.value?.warnings.map(
        (text) => html`<p class="npl-warning npl-replay-warning" role="note">${prose(text)}</p>`,
      )}`;
  };
};

function sentence({ step, limit, sentence }: Verdict) {
  const cut = sentence.indexOf(":") + 1;
  return html`<p class="npl-fill">
    ${step === null ? nothing : html`<span class="npl-tag">Step ${step}</span>`}
    <span data-npulens="verdict" data-limit=${limit}><b>${sentence.slice(0, cut)}</b>${sentence.slice(cut)}</span>
  </p>`;
}

function causeBar({ causes }: Verdict, stepCount: number) {
  const totalNs = causes.reduce((ns, { durNs }) => ns + durNs, 0);
  if (!totalNs) return nothing;
  const parts = causes.map(({ cause, durNs }) => {
    const share = durNs / totalNs;
    const title = `${cause}: ${formatDuration(durNs / stepCount)} (${formatShare(share)}). ${CAUSES[cause].meaning}.`;
    return { cause, share, title, color: CAUSES[cause].color };
  });
  const details = ["The critical path by cause", ...parts.map(({ title }) => title)].join("\n");
  const named = parts.slice(0, MOST_NAMED).filter(({ share }) => share >= LEAST_NAMED_SHARE);
  return html`<div class="npl-causes" data-npulens="causes" title=${details}>
    <div class="npl-cause-bar">
      <span class="npl-muted">Critical path</span>
      <span role="img" aria-label=${details}
        >${parts.map(({ share, color }) => html`<i style="flex:${share};background:${color}"></i>`)}</span>
    </div>
    <div class="npl-cause-names">
      ${named.map(
        ({ cause, share, color }) =>
          html`<span><i class="npl-swatch" style="background:${color}"></i> ${cause} ${Math.round(share * 100)}%</span>`,
      )}
    </div>
  </div>`;
}
