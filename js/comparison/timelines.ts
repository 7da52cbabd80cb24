/** The two timelines, one above the other. */

import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { reportedBySource, whileWaiting } from "../core/answer";
import { formatDuration } from "../core/format";
import { addChild, show } from "../core/lifetime";
import { mountTimeline } from "../timeline";
import type { ComparisonContext, ComparisonPanel } from "./context";
import { SIDE_LABELS, SIDES } from "./data";

export const mountTimelines: ComparisonPanel = async (element, context) => {
  const { runs, theme, lifetime } = context;
  const waiting = addChild(element, "npl-empty");
  show(lifetime, waiting, () => whileWaiting(context.source));
  const stores = await runs.stores().catch(reportedBySource);
  if (!stores || lifetime.aborted) return;
  waiting.remove();
  for (const [run, store] of stores.entries()) {
    // A root of its own, so that keys and the full window apply to this timeline alone.
    const root = addChild(element, "npulens npl-run");
    Object.assign(root, { tabIndex: -1 }).dataset.run = SIDES[run];
    show(lifetime, addChild(root, "npl-bar npl-header"), () => {
      root.dataset.theme = theme.value.isDark ? "dark" : "light";
      return heading(run, context);
    });
    mountTimeline(root, { store, theme, lifetime, features: [], bind: () => {} });
  }
  // A click on a row of another tab leads here, and the timeline's keys should then work.
  const [view, first] = [
    element.closest(".npulens"),
    element.querySelector<HTMLElement>(".npl-run"),
  ];
  const takeKeys = () => view?.matches(":focus") && first?.focus({ preventScroll: true });
  view?.addEventListener("focus", takeKeys);
  takeKeys();
};

function heading(run: number, { summary, runs }: ComparisonContext) {
  const { name, steps } = summary.runs[run];
  const choose = (event: Event) =>
    runs.alignOn(run, steps[(event.target as HTMLSelectElement).selectedIndex].step);
  const picker = html`<span class="npl-muted">Aligned on</span>
    <select aria-label="Aligned on" @change=${choose}>
      ${steps.map(
        (each) => html`<option .selected=${live(each === runs.stepOf(run))}
          >Step ${each.step}, ${formatDuration(each.durNs)}</option>`,
      )}
    </select>`;
  return html`<i class="npl-swatch" data-side=${SIDES[run]}></i><b>${SIDE_LABELS[SIDES[run]]}</b>
    <span class="npl-fill npl-clip" title=${name}>${name}</span>
    ${steps[0].step < 0 ? nothing : picker}
    <button class="npl-button" @click=${() => runs.showWholeSteps()}>Fit both steps</button>`;
}
