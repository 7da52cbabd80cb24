/** The change in each host op and kernel. */

import { computed, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer, whileWaiting } from "../core/answer";
import { choice, textField } from "../core/controls";
import { formatCount } from "../core/format";
import { addChild, show } from "../core/lifetime";
import { remember } from "../core/options";
import { rowNames } from "../core/row-names";
import { mountVirtualList } from "../core/virtual-list";
import { GROUPINGS, type GroupBy, groupingOptions } from "../operators";
import type { ComparisonContext, ComparisonPanel } from "./context";
import { type GroupChange, isNoiseKnown, SIDES } from "./data";
import { CHANGE_HEADINGS, changeCells, counts, time } from "./parts";

const TIMES = { self: "Self", total: "Total", device: "Device" };
const SHOWN = { all: "All", changed: "Without noise" };

export const mountOperatorChanges: ComparisonPanel = (element, context) => {
  const { summary, source, lifetime } = context;
  const subject = signal(summary.firstSubject);
  const groupBy = { ops: signal<GroupBy>("name"), kernels: signal<GroupBy>("name") };
  const opTime = signal<"self" | "total" | "device">("self");
  const shown = signal<"all" | "changed">("all");
  const text = signal("");
  remember(context, "operators", {
    ...groupingOptions(subject, groupBy),
    time: [opTime, Object.keys(TIMES)],
    show: [shown, Object.keys(SHOWN)],
    filter: text,
  });
  const request = computed(() => ({
    of: subject.value,
    by: groupBy[subject.value].value,
    time: subject.value === "ops" ? opTime.value : ("self" as const),
  }));
  const table = latestAnswer(lifetime, () => {
    const { of, by, time } = request.value;
    const isFirst = of === summary.firstSubject && by === "name" && time === "self";
    return isFirst ? Promise.resolve(summary.firstTable) : source.ask("changes", request.value);
  });
  const rows = computed(() => {
    const sought = text.value.trim().toLowerCase();
    return (table.value?.rows ?? []).filter(
      (row) =>
        labelOf(row).toLowerCase().includes(sought) &&
        (shown.value === "all" || row.verdict !== "noise"),
    );
  });
  const names = computed(() => rowNames(rows.value.map(labelOf)));

  const panel = addChild(element, "npl-stack npl-changes");
  show(lifetime, addChild(panel, "npl-bar"), () => {
    const [sent, all] = [table.value?.rows.length ?? 0, table.value?.groupCount ?? 0];
    return html`${choice("Rows", subject, { ops: "Host ops", kernels: "Kernels" })}
      <span class="npl-muted">by</span>
      ${choice("Group by", groupBy[subject.value], GROUPINGS[subject.value])}
      ${subject.value === "ops" ? choice("Time", opTime, TIMES) : nothing}
      ${isNoiseKnown(summary) ? choice("Show", shown, SHOWN) : nothing}
      ${textField("Filter rows", text)}
      ${sent < all ? html`<span class="npl-tag">top ${formatCount(sent)} of ${formatCount(all)}</span>` : nothing}`;
  });
  show(
    lifetime,
    addChild(panel, "npl-head"),
    () => html`<div class="npl-row"><span>Name</span><span></span><span class="npl-number">Calls</span>
      <span class="npl-number">Before</span><span class="npl-number">After</span>${CHANGE_HEADINGS}</div>`,
  );
  mountVirtualList(addChild(panel, "npl-rows"), lifetime, {
    count: () => rows.value.length,
    empty() {
      if (!table.value) return whileWaiting(source);
      if (table.value.groupCount) return "No row passes the filters.";
      const needsDevice = subject.value === "kernels" || opTime.value === "device";
      return `Neither run recorded ${needsDevice ? "such kernels" : "host ops"}.`;
    },
    row(index) {
      const row = rows.value[index];
      const label = labelOf(row);
      const reach = Math.abs((row.changeNs ?? 0) / (table.value?.rows[0].changeNs || 1)) * 50;
      const left = (row.changeNs ?? 0) < 0 ? 50 - reach : 50;
      const grouping = `${request.value.of}/${request.value.by}`;
      return html`<button class="npl-row" title="${label}\nClick to highlight in the timelines"
        @click=${() => highlight(row, grouping, context)}>
        <span class="npl-clip">${names.value[index]}</span>
        <span class="npl-shift"><i data-verdict=${row.verdict ?? nothing} style="left:${left}%;width:${reach}%"></i></span>
        <span class="npl-number npl-muted">${counts(row.beforeCount, row.afterCount)}</span>
        <span class="npl-number">${time(row.beforeNs)}</span>
        <span class="npl-number">${time(row.afterNs)}</span>
        ${changeCells(row)}
      </button>`;
    },
  });
};

function labelOf({ group }: GroupChange): string {
  return group ?? "Not recorded";
}

async function highlight(row: GroupChange, grouping: string, { runs, tab }: ComparisonContext) {
  tab.value = "timelines";
  runs.showWholeSteps();
  for (const [run, store] of (await runs.stores()).entries()) {
    const id = row[`${SIDES[run]}Slice`];
    const code = id === null ? null : await store.source.ask("code", { grouping, id });
    const codes = code === null ? [] : [code];
    store.search.start({
      kind: "group",
      codes,
      label: labelOf(row),
      grouping,
      scope: store.wholeScope,
    });
    if (id === null) continue;
    const { places } = await store.source.ask("details", { slices: [id] });
    const at = places.id.indexOf(id);
    store.reveal.value = { track: places.track[at], depth: places.depth[at] };
  }
}
