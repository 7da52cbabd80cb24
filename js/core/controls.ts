/** Small controls that several panels use. */

import type { Signal } from "@preact/signals-core";
import { html } from "lit-html";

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
