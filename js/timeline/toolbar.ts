/** The controls of the window. */

import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { covers, lengthNs, padded, type Span, sameSpan, scaled } from "../core/span";
import type { Store } from "../core/store";

export function toolbar(store: Store) {
  const zoom = (factor: number) => () => {
    const window = store.window.value;
    store.nudge(scaled(window, factor, window.startNs + lengthNs(window) / 2));
  };
  const isWhole = sameSpan(store.settledWindow.value, store.whole);
  return html`
    <span class="npl-fill"></span>
    ${stepPicker(store)}
    <button class="npl-button" aria-label="Zoom out" title="Zoom out (S)" ?disabled=${isWhole}
      @click=${zoom(2)}>−</button>
    <button class="npl-button" aria-label="Zoom in" title="Zoom in (W, or Ctrl+wheel)"
      @click=${zoom(0.5)}>+</button>
    <button class="npl-button" title="Show the whole profile (0)" ?disabled=${isWhole}
      @click=${() => store.zoomTo(store.whole)}>Reset</button>
  `;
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
