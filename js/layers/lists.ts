/** The typical layer's kernels, and the work outside the layers. */

import { computed, type ReadonlySignal } from "@preact/signals-core";
import { html } from "lit-html";
import { formatCount, formatDuration, formatShare } from "../core/format";
import type { PanelContext } from "../core/panel";
import { rowNames } from "../core/row-names";
import type { Store } from "../core/store";
import { mountVirtualList } from "../core/virtual-list";
import { type TextColumn, textAt } from "../core/wire";
import { PARTS, swatch } from "./parts";
import type { Layers, Phase } from "./questions.generated";

interface Work {
  name: TextColumn;
  durNs: Float64Array;
  slice: Int32Array;
}

/** Makes the rows of one list. Each has a bar, of which the longest fills the name's column. */
function rowsOf(store: Store, { name, durNs, slice }: Work) {
  const names = rowNames(name.values);
  const longestNs = durNs.reduce((a, b) => Math.max(a, b), 1);
  return (row: number, part: string, middle: unknown, totalNs: number) => {
    const selection = store.selection.value;
    const isCurrent = selection?.kind === "slice" && selection.id === slice[row];
    const style = `--npl-share:${(100 * durNs[row]) / longestNs}%;--npl-compute:${PARTS[part].color}`;
    return html`<button class="npl-row" aria-current=${isCurrent} @click=${() => store.goToId(slice[row])}>
      <span class="npl-clip npl-share" style=${style} title=${textAt(name, row)}>${names[name.codes[row]]}</span>
      ${middle}
      <span class="npl-number">${formatDuration(durNs[row])}</span>
      <span class="npl-number npl-muted">${formatShare(durNs[row] / totalNs)}</span>
    </button>`;
  };
}

export function mountTypical(
  element: HTMLElement,
  { store, lifetime }: PanelContext,
  phase: ReadonlySignal<Phase | undefined>,
): void {
  const rows = computed(() => phase.value && rowsOf(store, phase.value.kernels));
  mountVirtualList(element, lifetime, {
    count: () => phase.value?.kernels.slice.length ?? 0,
    empty: () => "",
    row(row) {
      const { kernels, layers, typicalRow } = phase.value as Phase;
      const part = textAt(kernels.part, row) as string;
      const label = html`<span class="npl-layer-part npl-muted" title=${PARTS[part].label}>${swatch(part)} ${PARTS[part].label}</span>`;
      return rows.value?.(row, part, label, layers.workNs[typicalRow]);
    },
  });
}

export function mountOutside(
  element: HTMLElement,
  { store, lifetime }: PanelContext,
  answer: ReadonlySignal<Layers | null>,
): void {
  const rows = computed(() => answer.value && rowsOf(store, answer.value.outside));
  mountVirtualList(element, lifetime, {
    count: () => answer.value?.outside.slice.length ?? 0,
    empty: () => "All work lies in a layer.",
    row(row) {
      const { outside, parts } = answer.value as Layers;
      const part = outside.isCollective[row] ? "outside_communication" : "outside";
      const count = formatCount(Number(outside.count[row].toFixed(2)));
      const totalNs = parts.reduce((ns, { durNs }) => ns + durNs, 0);
      return rows.value?.(
        row,
        part,
        html`<span class="npl-number npl-muted">× ${count}</span>`,
        totalNs,
      );
    },
  });
}
