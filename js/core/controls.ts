/** Small controls that several panels use. */

import type { Signal } from "@preact/signals-core";
import { html } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { formatDuration } from "./format";
import type { Scope } from "./groupings";
import { lengthNs, sameSpan } from "./span";
import type { Store } from "./store";

/** A row of buttons of which one is pressed. */
export function choice<T extends string>(
  name: string,
  chosen: Signal<T>,
  labels: Partial<Record<T, string>>,
) {
  return html`<span class="npl-choice" role="group" aria-label=${name}>
    ${Object.entries<string | undefined>(labels).map(([value, label]) => {
      const choose = () => {
        chosen.value = value as T;
      };
      return html`<button class="npl-button" aria-pressed=${chosen.value === value} @click=${choose}
        >${label}</button>`;
    })}
  </span>`;
}

export function textField(label: string, text: Signal<string>) {
  const update = (event: Event) => {
    text.value = (event.target as HTMLInputElement).value;
  };
  return html`<input type="search" class="npl-fill" aria-label=${label} placeholder=${label}
    .value=${text.value} @input=${update} />`;
}

export function scopePicker(store: Store) {
  const scope = store.scope.value;
  const options: [string, Scope][] = [
    ["Whole profile", store.wholeScope],
    ...store.summary.steps.map(({ step, startNs, durNs }): [string, Scope] => [
      `Step ${step}`,
      { startNs, endNs: startNs + durNs, isStep: true },
    ]),
  ];
  const range = store.range.value;
  if (range) options.splice(1, 0, [`Range of ${formatDuration(lengthNs(range))}`, range]);
  const choose = (event: Event) => {
    store.scope.value = options[(event.target as HTMLSelectElement).selectedIndex][1];
  };
  return html`<select aria-label="Scope" title="Shift+drag in the timeline to pick a range" @change=${choose}>
    ${options.map(([label, option]) => {
      const isChosen = sameSpan(option, scope) && option.isStep === scope.isStep;
      return html`<option .selected=${live(isChosen)}>${label}</option>`;
    })}
  </select>`;
}
