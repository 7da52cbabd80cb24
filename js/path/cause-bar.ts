/** A bar of a critical path, by cause or by any other parts. */

import { html, nothing } from "lit-html";
import { formatDuration, formatShare } from "../core/format";
import { CAUSES } from "./causes";
import type { CauseTime } from "./questions.generated";

const MOST_NAMED = 3;
const LEAST_NAMED_SHARE = 0.005;

interface Part {
  label: string;
  share: number;
  color: string;
}

/** `causes` come longest first, and are summed over `stepCount` steps. */
export function causeBar(causes: CauseTime[], stepCount: number) {
  const totalNs = causes.reduce((ns, { durNs }) => ns + durNs, 0);
  if (!totalNs) return nothing;
  const parts = causes.map(({ cause, durNs }) => {
    const share = durNs / totalNs;
    const title = `${cause}: ${formatDuration(durNs / stepCount)} (${formatShare(share)}). ${CAUSES[cause].meaning}.`;
    return { label: cause, share, title, color: CAUSES[cause].color };
  });
  const details = ["The critical path by cause", ...parts.map(({ title }) => title)].join("\n");
  return pathBar(parts, details, MOST_NAMED);
}

/** The legend names the first `mostNamed` parts, except those too thin to see. */
export function pathBar(parts: Part[], details: string, mostNamed = parts.length) {
  const named = parts.slice(0, mostNamed).filter(({ share }) => share >= LEAST_NAMED_SHARE);
  return html`<div class="npl-causes" data-npulens="causes" title=${details}>
    <div class="npl-cause-bar">
      <span class="npl-muted">Critical path</span>
      <span role="img" aria-label=${details}
        >${parts.map(({ share, color }) => html`<i style="flex:${share};background:${color}"></i>`)}</span>
    </div>
    <div class="npl-cause-names">
      ${named.map(
        ({ label, share, color }) =>
          html`<span><i class="npl-swatch" style="background:${color}"></i> ${label} ${Math.round(share * 100)}%</span>`,
      )}
    </div>
  </div>`;
}
