/** The header's line on the first finding. */

import { batch } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { whileWaiting } from "../core/answer";
import type { Part } from "../core/feature";
import { MODELLED } from "../core/prediction";
import { plainProse, prose } from "../core/prose";
import { adviceOf } from "./model";

export const topFinding: Part = (context) => {
  const { store } = context;
  const model = adviceOf(context);
  const open = () =>
    batch(() => {
      store.tab.value = "advice";
      model.choose(0, 0);
    });
  const line = () => {
    const first = model.advice.value?.findings[0];
    if (!model.advice.value) {
      return html`<span class="npl-muted npl-clip">${whileWaiting(store.source, "Running the advisors…")}</span>`;
    }
    if (!first) return html`<span class="npl-muted">No advisor found anything to change.</span>`;
    const assumes = first.assumption ? `Assumes: ${plainProse(first.assumption)}` : nothing;
    return html`<span class="npl-muted">Top finding</span>
      <button class="npl-link npl-clip" title=${plainProse(first.title)} @click=${open}>${prose(first.title)}</button>
      ${
        first.savingNs === null
          ? nothing
          : html`<span title=${assumes}>saves <b>${model.savingOf(first)}</b>${model.perStep}</span>${MODELLED}
              <span class="npl-fill npl-clip npl-muted" title=${assumes}>${assumes}</span>`
      }`;
  };
  return () => html`<div class="npl-top-finding" data-npulens="top-finding">${line()}</div>`;
};
