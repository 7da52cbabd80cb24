/** The timeline's controls. */

import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { choice, textField } from "../core/controls";
import { show } from "../core/lifetime";
import { covers, lengthNs, padded, type Span, sameSpan, scaled } from "../core/span";
import type { Store } from "../core/store";
import { searchBox } from "../search/box";
import type { TimelineModel } from "./model";

/** A popover, because a notebook cell clips even an element with a fixed position. */
export function toggleFullWindow(root: HTMLElement): void {
  root.popover = root.popover ? null : "manual";
  if (root.popover) root.showPopover();
  root.focus();
}

function button(symbol: string, label: string, keys: string, run: () => void, isOff = false) {
  return html`<button class="npl-button" aria-label=${label} title="${label}${keys && ` (${keys})`}"
    ?disabled=${isOff} @click=${run}>${symbol}</button>`;
}

export function mountToolbar(
  element: HTMLElement,
  root: HTMLElement,
  { store, lanes, dragMode, isHelpOpen }: TimelineModel,
  lifetime: AbortSignal,
): void {
  const { history } = store;
  const search = searchBox(store.search);
  const zoom = (factor: number) => () => {
    const window = store.window.value;
    store.nudge(scaled(window, factor, window.startNs + lengthNs(window) / 2));
  };
  const toggleHelp = () => {
    isHelpOpen.value = !isHelpOpen.value;
  };

  show(lifetime, element, () => {
    const isWhole = sameSpan(store.settledWindow.value, store.whole);
    const hidden = lanes.choices.value.hidden.length;
    return html`
      <span class="npl-lane-filter">
        ${textField("Filter lanes", lanes.filter)}
        ${hidden ? button(`${hidden} hidden`, "Show hidden lanes", "", () => lanes.showHidden()) : nothing}
      </span>
      ${search()}
      <span class="npl-fill"></span>
      ${stepPicker(store)}
      ${choice("What a drag does", dragMode, { pan: "Pan", zoom: "Zoom", measure: "Measure" })}
      <span class="npl-choice npl-navigation">
        ${button("←", "Undo zoom", "Z", () => history.move(-1), !history.canUndo.value)}
        ${button("→", "Redo zoom", "Y", () => history.move(1), !history.canRedo.value)}
        ${button("−", "Zoom out", "S", zoom(2), isWhole)}
        ${button("+", "Zoom in", "W", zoom(0.5))}
      </span>
      ${button("Reset", "Reset", "0", () => store.zoomTo(store.whole), isWhole)}
      ${button("⤢", "Fill the window", "Esc leaves", () => toggleFullWindow(root))}
      ${button("?", "Keys", "?", toggleHelp)}
    `;
  });
}

function stepPicker(store: Store) {
  const { steps } = store.summary;
  if (!steps.length) return nothing;
  const spans = steps.map(
    ({ startNs, durNs }): Span => padded({ startNs, endNs: startNs + durNs }, 0.02),
  );
  const window = store.settledWindow.value;
  const current = sameSpan(window, store.whole) ? -1 : spans.findIndex((s) => covers(s, window));
  const choose = (event: Event) =>
    store.zoomTo(spans[(event.target as HTMLSelectElement).selectedIndex - 1] ?? store.whole);
  return html`<select aria-label="Step" @change=${choose}>
    <option .selected=${live(current < 0)}>All steps</option>
    ${steps.map(({ step }, index) => html`<option .selected=${live(index === current)}>Step ${step}</option>`)}
  </select>`;
}
