/** A bar for each layer, and the layers that differ from the typical one. */

import { html } from "lit-html";
import { formatDuration, listName } from "../core/format";
import type { Store } from "../core/store";
import { listAt } from "../core/wire";
import { numberList } from "./marks";
import { LAYER_PARTS, PARTS } from "./parts";
import type { Difference, Phase } from "./questions.generated";

const MOST_LABELS = 16;

const REASONS: Record<string, (name: string) => string> = {
  slower: (name) => `more time in ${name}`,
  faster: (name) => `less time in ${name}`,
  extra: (name) => `extra calls of ${name}`,
  missing: (name) => `fewer calls of ${name}`,
};

export function goToLayer(store: Store, { layers }: Phase, row: number): void {
  const startNs = layers.startNs[row];
  const span = { startNs, endNs: startNs + layers.durNs[row] };
  store.goToFinding(span, [...listAt(layers.slices, row)], layers.track[row]);
}

export function layerBars(store: Store, phase: Phase) {
  const { layers, differing } = phase;
  const longestNs = layers.workNs.reduce((a, b) => Math.max(a, b), 1);
  const marked = new Set(differing.flatMap((each) => each.layers));
  const labelEvery = Math.ceil(layers.layer.length / MOST_LABELS);
  const bar = (layer: number, row: number) => {
    const parts = LAYER_PARTS.map((part) => ({ ...PARTS[part], ns: layers[`${part}Ns`][row] }));
    const shown = parts.filter(({ ns }) => ns > 0);
    const name = `Layer ${layer}: ${formatDuration(layers.workNs[row])}`;
    const title = [name, ...shown.map(({ label, ns }) => `${label} ${formatDuration(ns)}`)];
    return html`<button aria-label=${name} title=${title.join("\n")} ?data-differs=${marked.has(layer)}
      @click=${() => goToLayer(store, phase, row)}>
      ${shown.map(({ ns, color }) => html`<i style="height:${(100 * ns) / longestNs}%;background:${color}"></i>`)}
      <span>${row % labelEvery ? "" : layer}</span>
    </button>`;
  };
  return html`<div class="npl-layer-bars">
    <span class="npl-layer-axis">${formatDuration(longestNs)}</span>${Array.from(layers.layer, bar)}
  </div>`;
}

export function differences(store: Store, phase: Phase) {
  if (!phase.differing.length) {
    return html`<p class="npl-empty">All layers make the same calls, and none is clearly 10% slower
      or faster.</p>`;
  }
  const row = ({ layers, changeNs, change, reason, name }: Difference) => {
    const visit = () => goToLayer(store, phase, phase.layers.layer.indexOf(layers[0]));
    const sign = changeNs < 0 ? "−" : "+";
    const which = `${layers.length > 1 ? "Layers" : "Layer"} ${numberList(layers)}`;
    return html`<button class="npl-row" @click=${visit}>
      <span class="npl-clip" title=${layers.join(", ")}>${which}</span>
      <span class="npl-number">${sign}${formatDuration(Math.abs(changeNs))}</span>
      <span class="npl-number npl-muted">${sign}${Math.abs(Math.round(change * 100))}%</span>
      <span class="npl-clip npl-muted" title=${name}>${REASONS[reason](listName(name))}</span>
    </button>`;
  };
  return phase.differing.map(row);
}
