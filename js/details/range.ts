/** What happened in a measured range. */

import { html, nothing } from "lit-html";
import { latestAnswer } from "../core/answer";
import { formatCount, formatDuration, formatTime } from "../core/format";
import type { Table } from "../core/groupings";
import type { PanelContext } from "../core/panel";
import { rowNames } from "../core/row-names";
import { lengthNs, type Span } from "../core/span";
import { textAt } from "../core/wire";
import { columns, type Fact, facts } from "./sections";

const TOP_ROWS = 8;

export function rangeDetails({ store, lifetime }: PanelContext): (range: Span) => unknown {
  const [ops, kernels] = ["ops/name", "kernels/name"].map((grouping) =>
    latestAnswer(lifetime, () => {
      const selection = store.selection.value;
      if (selection?.kind !== "range") return null;
      const scope = { startNs: selection.startNs, endNs: selection.endNs, isStep: false };
      return store.source.ask("table", { grouping, scope });
    }),
  );
  return (range) =>
    columns(
      `A range of ${formatDuration(lengthNs(range))}`,
      [
        facts("Range", [
          ["Start", formatTime(range.startNs)],
          ["End", formatTime(range.endNs)],
          ["Duration", formatTime(lengthNs(range))],
          ["Host ops", totals(ops.value)],
          ["Device tasks", totals(kernels.value)],
          ["", html`<button class="npl-link" @click=${() => store.fit(range)}>Zoom to it</button>`],
        ]),
      ],
      [top("Host ops by self time", ops.value)],
      [top("Kernels, collectives and copies by time", kernels.value)],
    );
}

function totals(table: Table | null): string | null {
  if (!table) return null;
  const sum = (values: Float64Array) => values.reduce((a, b) => a + b, 0);
  const atLeast = table.rows.count.length < table.groupCount ? "over " : "";
  return `${atLeast}${formatCount(sum(table.rows.count))}, taking ${formatDuration(sum(table.rows.selfNs))}`;
}

function top(title: string, table: Table | null) {
  if (!table) return nothing;
  const { label, count, selfNs } = table.rows;
  const labels = Array.from(selfNs.subarray(0, TOP_ROWS), (_, row) => textAt(label, row) ?? "");
  return facts(
    title,
    rowNames(labels).map(
      (name, row): Fact => [
        formatDuration(selfNs[row]),
        html`<div class="npl-clip" title=${labels[row]}>${formatCount(count[row])}× ${name}</div>`,
      ],
    ),
  );
}
