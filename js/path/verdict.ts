/** The header's verdict, with a bar of the path by cause. */

import { html, nothing } from "lit-html";
import { whileWaiting } from "../core/answer";
import type { Part } from "../core/feature";
import { prose } from "../core/prose";
import { causeBar } from "./cause-bar";
import { pathOf } from "./model";
import type { Verdict } from "./questions.generated";

export const verdictLines: Part = (context) => {
  const model = pathOf(context);
  return () => {
    const { verdict, diagnosis } = model;
    const waiting = whileWaiting(context.store.source, "Finding what limits the step…");
    const stepCount = verdict.value?.step === null ? diagnosis.value?.steps.length : 1;
    return html`<div class="npl-diagnosis">
        ${
          verdict.value
            ? [verdictSentence(verdict.value), causeBar(verdict.value.causes, stepCount || 1)]
            : html`<p class="npl-muted npl-fill">${waiting}</p>`
        }
      </div>
      ${diagnosis.value?.warnings.map(
        (text) => html`<p class="npl-warning npl-replay-warning">${prose(text)}</p>`,
      )}`;
  };
};

export function verdictSentence({ step, limit, sentence }: Omit<Verdict, "causes">) {
  const cut = sentence.indexOf(":") + 1;
  return html`<p class="npl-fill">
    ${step === null ? nothing : html`<span class="npl-tag">Step ${step}</span>`}
    <span data-npulens="verdict" data-limit=${limit}><b>${sentence.slice(0, cut)}</b>${sentence.slice(cut)}</span>
  </p>`;
}
