/** The step or range that a view looks at. The timeline zooms to it, and statistics cover it. */

import { batch } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { isScope, orNull } from "./checks";
import { formatDuration } from "./format";
import type { Scope } from "./groupings";
import type { Binding } from "./host";
import { lengthNs, padded, sameSpan } from "./span";
import type { Store } from "./store";

const ZOOM_MARGIN = 0.02;

function sameScope(a: Scope, b: Scope): boolean {
  return sameSpan(a, b) && a.isStep === b.isStep;
}

function scopesOf({ wholeScope, range, summary }: Store): { label: string; scope: Scope }[] {
  const ranges = range.value ? [range.value] : [];
  return [
    { label: "Whole profile", scope: wholeScope },
    ...ranges.map((scope) => ({ label: `Range of ${formatDuration(lengthNs(scope))}`, scope })),
    ...summary.steps.map(({ step, startNs, durNs, kind, batchSize, isInferred }) => ({
      label: [`Step ${step}`, kind, batchSize && `batch ${batchSize}`, isInferred && "inferred"]
        .filter(Boolean)
        .join(" · "),
      scope: { startNs, endNs: startNs + durNs, isStep: true },
    })),
  ];
}

/** The number of the picked step. Null if the scope is a range or the whole profile. */
export function pickedStep({ scope, summary }: Store): number | null {
  const { isStep, startNs } = scope.value;
  return (isStep ? summary.steps.find((each) => each.startNs === startNs)?.step : null) ?? null;
}

export function stepPicker(store: Store) {
  const options = scopesOf(store);
  if (options.length === 1) return nothing;
  const choose = (event: Event) => {
    const { scope } = options[(event.target as HTMLSelectElement).selectedIndex];
    batch(() => {
      store.scope.value = scope;
      store.zoomTo(scope === store.wholeScope ? store.whole : padded(scope, ZOOM_MARGIN));
    });
  };
  return html`<select aria-label="Step or other scope" @change=${choose}
    title="What the timeline shows and the statistics cover. Shift+drag in the timeline picks a range.">
    ${options.map(
      ({ label, scope }) =>
        html`<option .selected=${live(sameScope(scope, store.scope.value))}>${label}</option>`,
    )}
  </select>`;
}

/** A measured range stays the scope, since it never said what the timeline shows. */
export function showWholeProfile(store: Store): void {
  batch(() => {
    if (store.scope.value.isStep) store.scope.value = store.wholeScope;
    store.zoomTo(store.whole);
  });
}

/** Under a timeline, which has the picker, a panel only says what it covers. */
export function scopeOfPanel(store: Store, panel: HTMLElement) {
  if (panel.role !== "tabpanel") return stepPicker(store);
  const label = scopesOf(store).find(({ scope }) => sameScope(scope, store.scope.value))?.label;
  return html`<span class="npl-tag" data-npulens="covers"
    title="Pick a step above the timeline, or Shift+drag a range in it">${label}</span>`;
}

/** Null stands for the whole profile. */
export function scopeBinding(store: Store): Binding<Scope | null> {
  return {
    fits: orNull(isScope),
    read: () => (sameScope(store.scope.value, store.wholeScope) ? null : store.scope.value),
    write(scope) {
      batch(() => {
        store.scope.value = scope ?? store.wholeScope;
        if (scope && !scope.isStep) store.range.value = scope;
      });
    },
  };
}
