/** The timeline's controls. */

import { html, nothing } from "lit-html";
import { choice, textField } from "../core/controls";
import { show } from "../core/lifetime";
import { showWholeProfile, stepPicker } from "../core/scope";
import { lengthNs, sameSpan, scaled } from "../core/span";
import { searchBox } from "../search/box";
import type { TimelineModel } from "./model";

export const DRAG_MODES = { pan: "Pan", zoom: "Zoom", measure: "Measure" };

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
      ${choice("What a drag does", dragMode, DRAG_MODES)}
      <span class="npl-choice npl-navigation">
        ${button("←", "Undo zoom", "Z", () => history.move(-1), !history.canUndo.value)}
        ${button("→", "Redo zoom", "Y", () => history.move(1), !history.canRedo.value)}
        ${button("−", "Zoom out", "S", zoom(2), isWhole)}
        ${button("+", "Zoom in", "W", zoom(0.5))}
      </span>
      ${button("Reset", "Reset", "0", () => showWholeProfile(store), isWhole)}
      ${button("⤢", "Fill the window", "Esc leaves", () => toggleFullWindow(root))}
      ${button("?", "Keys", "?", toggleHelp)}
    `;
  });
}
