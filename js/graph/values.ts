/** Values that may be long. Their start is shown, and the rest is asked for when it is opened. */

import { signal } from "@preact/signals-core";
import { html } from "lit-html";
import { whileWaiting } from "../core/answer";
import type { Source } from "../core/source";
import type { Value } from "./data";

const LEFT_OUT = "This value was left out to keep the page small. Open it in the notebook.";

/** `place` tells apart the places that show one value, so that each opens on its own. */
export type ShowValue = (place: string, value: Value) => unknown;

export function valueViewer(source: Source): ShowValue {
  const opened = signal(new Map<string, string>());
  const set = (place: string, text: string | null) => {
    const next = new Map(opened.value);
    if (text === null) next.delete(place);
    else next.set(place, text);
    opened.value = next;
  };
  const open = async (place: string, index: number) => {
    set(place, "Loading…");
    const text = await source
      .ask("whole_value", { index })
      .catch(() => (source.hasKernel ? whileWaiting(source) : LEFT_OUT));
    if (opened.value.has(place)) set(place, text);
  };
  return (place, { text, whole, size }) => {
    if (whole === null) return text;
    const key = `${place} ${whole}`;
    const shown = opened.value.get(key);
    return shown === undefined
      ? html`${text} <button class="npl-link" aria-expanded="false" @click=${() => open(key, whole)}>Show ${size}</button>`
      : html`<button class="npl-link" aria-expanded="true" @click=${() => set(key, null)}>Show less</button>
        <div class="npl-graph-whole npl-code" tabindex="0">${shown}</div>`;
  };
}
