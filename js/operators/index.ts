/** Statistics of ops or kernels, and the spread of durations in the chosen group. */

import { computed, type Signal, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer, whileWaiting } from "../core/answer";
import { choice, textField } from "../core/controls";
import { formatCount, formatDuration, formatShare } from "../core/format";
import { codeOfSelection, type Measure, type Table } from "../core/groupings";
import { addChild, show, sizeOf, watch } from "../core/lifetime";
import { type Option, remember, sortOrders } from "../core/options";
import type { Panel } from "../core/panel";
import { rowNames } from "../core/row-names";
import { scopeOfPanel } from "../core/scope";
import { mountVirtualList } from "../core/virtual-list";
import { textAt } from "../core/wire";
import { mountHistogram } from "./histogram";
import "./operators.css";

type Subject = "ops" | "kernels";
export type GroupBy = "name" | "type" | "core" | "shape";

export const GROUPINGS: Record<Subject, Partial<Record<GroupBy, string>>> = {
  ops: { name: "Name", shape: "Shape" },
  kernels: { name: "Name", type: "Type", core: "Core", shape: "Shape" },
};

export function groupingOptions(
  subject: Signal<Subject>,
  groupBy: Record<Subject, Signal<GroupBy>>,
): Record<string, Option> {
  return {
    of: [subject, Object.keys(GROUPINGS)],
    opsBy: [groupBy.ops, Object.keys(GROUPINGS.ops)],
    kernelsBy: [groupBy.kernels, Object.keys(GROUPINGS.kernels)],
  };
}

const COLUMNS: { key: Measure; label: string; format?: (value: number) => string }[] = [
  { key: "count", label: "Count", format: formatCount },
  { key: "totalNs", label: "Total" },
  { key: "selfNs", label: "Self" },
  { key: "deviceNs", label: "Device" },
  { key: "share", label: "Share", format: formatShare },
  { key: "meanNs", label: "Mean" },
  { key: "p50Ns", label: "p50" },
  { key: "p90Ns", label: "p90" },
  { key: "p99Ns", label: "p99" },
  { key: "maxNs", label: "Max" },
];

/** In less width than this, two of the ops' columns give way to the names. */
const ROOMY_PX = 1000;

const EMPTY: Record<Subject, string> = {
  ops: "No host ops here. Widen the scope, or profile with ProfilerActivity.CPU.",
  kernels: "No kernels here. Widen the scope, or profile with ProfilerActivity.NPU.",
};

function labelAt({ rows }: Table, row: number): string {
  return textAt(rows.label, row) ?? "Not recorded (needs Level1 and the kernel table)";
}

function leftOut({ rows, groupCount }: Table) {
  const shown = rows.code.length;
  if (shown === groupCount) return nothing;
  const share = Math.max(1 - rows.share.reduce((a, b) => a + b, 0), 0);
  return html`<p class="npl-left-out" role="note">These are the top ${formatCount(shown)} of
    ${formatCount(groupCount)} rows by self time. The other ${formatCount(groupCount - shown)} take
    ${formatShare(share)} of it, and <code class="npl-code">nl.operator_stats</code> lists them.</p>`;
}

export const mountOperators: Panel = (element, context) => {
  const { store, lifetime } = context;
  const hasOps = store.summary.tracks.some((track) => track.kind === "host_ops");
  const subject = signal<Subject>(hasOps ? "ops" : "kernels");
  const groupBy = { ops: signal<GroupBy>("name"), kernels: signal<GroupBy>("name") };
  const text = signal("");
  const sort = signal<{ key: Measure; sign: 1 | -1 }>({ key: "share", sign: -1 });
  remember(context, "operators", {
    ...groupingOptions(subject, groupBy),
    filter: text,
    sort: [sort, sortOrders(COLUMNS)],
  });
  const grouping = computed(() => `${subject.value}/${groupBy[subject.value].value}`);
  const request = computed(() => ({ grouping: grouping.value, scope: store.scope.value }));
  const table = latestAnswer(lifetime, () => store.source.ask("table", request.value));
  const code = codeOfSelection(context, grouping);

  const size = sizeOf(element, lifetime);
  const columns = computed(() =>
    COLUMNS.filter(({ key }) => {
      if (key === "p90Ns" || key === "p99Ns") {
        return subject.value === "kernels" || size.value.width >= ROOMY_PX;
      }
      if (key !== "deviceNs" && key !== "selfNs") return true;
      return subject.value === "ops" && !Number.isNaN(table.value?.rows[key][0]);
    }),
  );
  const order = computed(() => {
    const answer = table.value;
    if (!answer) return [];
    const [values, sought] = [answer.rows[sort.value.key], text.value.trim().toLowerCase()];
    return Array.from(values.keys())
      .filter((row) => labelAt(answer, row).toLowerCase().includes(sought))
      .sort((a, b) => sort.value.sign * (values[a] - values[b]));
  });
  const names = computed(() => {
    const answer = table.value;
    return answer ? rowNames(Array.from(answer.rows.code, (_, row) => labelAt(answer, row))) : [];
  });
  const chosenRow = computed(() => table.value?.rows.code.indexOf(code.value ?? -1) ?? -1);

  const panel = addChild(element, "npl-stack");
  show(lifetime, addChild(panel, "npl-bar"), () => {
    return html`${choice("Rows", subject, { ops: "Host ops", kernels: "Kernels" })}
      <span class="npl-muted">by</span>
      ${choice("Group by", groupBy[subject.value], GROUPINGS[subject.value])}
      ${scopeOfPanel(store, element)} ${textField("Filter rows", text)}`;
  });
  const body = addChild(panel, "npl-operators");
  const grid = addChild(body, "npl-stack npl-operator-table");
  watch(lifetime, () => grid.style.setProperty("--npl-measures", String(columns.value.length)));
  show(lifetime, addChild(grid, "npl-head"), () => {
    const heading = ({ key, label }: (typeof COLUMNS)[number]) => {
      const { key: current, sign } = sort.value;
      const reorder = () => {
        sort.value = { key, sign: key === current && sign < 0 ? 1 : -1 };
      };
      return html`<button class="npl-number" aria-pressed=${key === current} @click=${reorder}
        >${label}${key === current ? (sign > 0 ? " ↑" : " ↓") : nothing}</button>`;
    };
    return html`<div class="npl-row"><span>Name</span>${columns.value.map(heading)}</div>`;
  });
  const list = mountVirtualList(addChild(grid, "npl-rows"), lifetime, {
    count: () => order.value.length,
    empty: () =>
      table.value
        ? table.value.groupCount
          ? "No row passes the filter."
          : EMPTY[subject.value]
        : whileWaiting(store.source),
    row(position) {
      const [answer, row] = [table.value as Table, order.value[position]];
      const label = labelAt(answer, row);
      const choose = () => {
        code.value = answer.rows.code[row];
        store.search.start({ kind: "group", codes: [code.value], label, ...request.value });
      };
      return html`<button class="npl-row" aria-current=${row === chosenRow.value} @click=${choose}>
        <span class="npl-clip npl-share" title=${label} style="--npl-share:${answer.rows.share[row] * 100}%"
          >${names.value[row]}</span>
        ${columns.value.map(({ key, format = formatDuration }) => html`<span class="npl-number">${format(answer.rows[key][row])}</span>`)}
      </button>`;
    },
  });
  show(lifetime, addChild(grid, ""), () => table.value && leftOut(table.value));
  const gridSize = sizeOf(grid, lifetime);
  watch(lifetime, () => {
    // In a narrow panel the histogram takes its room from the table.
    void gridSize.value;
    const position = order.value.indexOf(chosenRow.value);
    if (position >= 0) requestAnimationFrame(() => list.scrollTo(position));
  });
  mountHistogram(addChild(body, "npl-stack npl-histogram"), context, () =>
    table.value && chosenRow.value >= 0
      ? { ...request.value, code: table.value.rows.code[chosenRow.value] }
      : null,
  );
};
