/** The verdict and the warnings with which a view of a job begins. */

import { html } from "lit-html";
import { plural } from "../core/format";
import type { Source } from "../core/source";
import { notices } from "../explorer/header";

const MOST_OPEN_WARNINGS = 3;

export function leadSentence(text: string) {
  const cut = text.search(/[:.](?: |$)/) + 1;
  return html`<p class="npl-fill" data-npulens="job-verdict"><b>${text.slice(0, cut)}</b>${text.slice(cut)}</p>`;
}

/** None is hidden behind a scroll bar: those that are folded away are counted. */
export function warningList(warnings: string[], source: Source) {
  const isFew = warnings.length <= MOST_OPEN_WARNINGS;
  const open = warnings.slice(0, isFew ? undefined : MOST_OPEN_WARNINGS - 1);
  const folded = warnings.slice(open.length);
  return html`${notices({ summary: { warnings: open }, source })}
    <details class="npl-warning" ?hidden=${isFew}>
      <summary>${plural(folded.length, "more warning")}</summary>
      <div>${folded.map((text) => html`<p>${text}</p>`)}</div>
    </details>`;
}
