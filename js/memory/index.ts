/** Memory over time, beside the allocations alive at its peak or at a chosen moment. */

import { computed, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import type { Data, Shape } from "plotly.js";
import { latestAnswer } from "../core/answer";
import { type Figure, mountChart } from "../core/chart";
import { choice, scopePicker } from "../core/controls";
import {
  byteUnitFor,
  formatBytes,
  formatCount,
  formatDuration,
  formatShare,
  unitFor,
} from "../core/format";
import { addChild, show, watch } from "../core/lifetime";
import type { Panel } from "../core/panel";
import { covers, type Span } from "../core/span";
import type { Store } from "../core/store";
import { mountVirtualList } from "../core/virtual-list";
import {
  type DeviceMemory,
  type Holder,
  holdersAt,
  type Moment,
  peakIn,
  type Series,
} from "./usage";
import "./memory.css";

export const mountMemory: Panel = (element, context) => {
  const { store, theme, lifetime } = context;
  const devices = latestAnswer(lifetime, () => store.source.ask("memory", {}));
  const picked = signal("");
  const memory = computed(
    () => devices.value?.find(({ device }) => device === picked.value) ?? devices.value?.[0],
  );
  const clicked = signal<Moment | null>(null);
  const peak = computed(() =>
    memory.value ? peakIn(memory.value.allocated, store.scope.value) : null,
  );
  const moment = computed(() => clicked.value ?? peak.value);
  const holders = computed(() =>
    memory.value && moment.value ? holdersAt(memory.value, moment.value.timeNs) : [],
  );
  watch(lifetime, () => {
    picked.value = memory.value?.device ?? "";
  });
  watch(lifetime, () => {
    void peak.value;
    clicked.value = null;
  });

  show(lifetime, addChild(element, ""), () => {
    if (memory.value) return nothing;
    const text = devices.value
      ? "No memory was recorded. Profile with profile_memory=True."
      : "Loading…";
    return html`<p class="npl-empty">${text}</p>`;
  });
  const panel = addChild(element, "npl-stack");
  watch(lifetime, () => {
    panel.hidden = !memory.value;
  });
  show(lifetime, addChild(panel, "npl-bar"), () => {
    const names = Object.fromEntries((devices.value ?? []).map(({ device }) => [device, device]));
    const backToPeak = () => {
      clicked.value = null;
    };
    return html`${choice("Device", picked, names)} ${scopePicker(store)}
      <span class="npl-fill"></span>
      ${moment.value ? headline(store, moment.value, clicked.value === null) : nothing}
      <button class="npl-button" ?hidden=${!clicked.value} @click=${backToPeak}>Back to the peak</button>`;
  });
  const body = addChild(panel, "npl-memory");
  mountChart(
    addChild(body, ""),
    context,
    () =>
      memory.value
        ? figure(
            memory.value,
            store.scope.value,
            moment.value,
            store.settledWindow.value,
            theme.value.text,
          )
        : null,
    ({ x }) => {
      const timeNs = Math.round(Number(x) * unitFor(store.scope.value.endNs).ns);
      if (memory.value)
        clicked.value = peakIn(memory.value.allocated, { startNs: timeNs, endNs: timeNs });
      store.centreOn(timeNs);
    },
  );
  const table = addChild(body, "npl-stack npl-holders");
  show(
    lifetime,
    addChild(table, "npl-head"),
    () => html`<div class="npl-row">
    <span>Allocated by</span>${["Count", "Size", "Share"].map((label) => html`<span class="npl-number">${label}</span>`)}
  </div>`,
  );
  const unlisted = computed(
    () => (moment.value?.bytes ?? 0) - holders.value.reduce((sum, { bytes }) => sum + bytes, 0),
  );
  mountVirtualList(addChild(table, "npl-rows"), lifetime, {
    count: () => holders.value.length,
    empty: () => "No recorded allocation was alive then.",
    row: (row) => holderRow(store, holders.value[row], moment.value?.bytes ?? Number.NaN),
  });
  show(lifetime, addChild(table, ""), () =>
    unlisted.value > (moment.value?.bytes ?? 0) / 100
      ? html`<p class="npl-bar npl-muted">${formatBytes(unlisted.value)} more is in blocks not listed here, such as those made before recording.</p>`
      : nothing,
  );
};

function headline(store: Store, { timeNs, bytes }: Moment, isPeak: boolean) {
  return html`<span class="npl-clip"><b>${isPeak ? "Peak: " : ""}${formatBytes(bytes)}</b> allocated at
    <button class="npl-link" @click=${() => store.centreOn(timeNs)}>${formatDuration(timeNs)}</button></span>`;
}

function holderRow(
  store: Store,
  { name, count, bytes, slice, startNs }: Holder,
  totalBytes: number,
) {
  const visit = () => (Number.isNaN(slice) ? store.centreOn(startNs || 0) : store.goToId(slice));
  return html`<button class="npl-row" title="Go to the largest of these" @click=${visit}>
    <span class="npl-clip">${name}</span>
    ${[formatCount(count), formatBytes(bytes), formatShare(bytes / totalBytes)].map((text) => html`<span class="npl-number">${text}</span>`)}
  </button>`;
}

function figure(
  memory: DeviceMemory,
  scope: Span,
  moment: Moment | null,
  window: Span,
  ink: string,
): Figure {
  const time = unitFor(scope.endNs);
  const size = byteUnitFor(memory.allocated.value.reduce((a, b) => Math.max(a, b), 0));
  const line = (name: string, { timeNs, value }: Series): Data => ({
    type: "scatter",
    mode: "lines",
    name,
    // The last level holds to the end of the chart.
    x: [...timeNs, Math.max(timeNs.at(-1) ?? 0, scope.endNs)].map((ns) => ns / time.ns),
    y: [...value, ...value.slice(-1)].map((bytes) => bytes / size.bytes),
    line: { shape: "hv", width: 1.5 },
    fill: name === "allocated" ? "tozeroy" : "none",
    hovertemplate: `%{y:.4~r} ${size.name}`,
  });
  const upright = (fromNs: number, toNs: number) =>
    ({ x0: fromNs / time.ns, x1: toNs / time.ns, yref: "paper", y0: 0, y1: 1 }) as const;
  const shapes: Partial<Shape>[] = [];
  if (moment) {
    shapes.push({
      type: "line",
      ...upright(moment.timeNs, moment.timeNs),
      line: { color: ink, width: 1, dash: "dot" },
    });
  }
  if (!covers(window, { ...scope, endNs: scope.endNs - 1 })) {
    shapes.push({
      type: "rect",
      ...upright(window.startNs, window.endNs),
      fillcolor: ink,
      opacity: 0.15,
      line: { color: ink, width: 1 },
    });
  }
  return {
    data: [line("allocated", memory.allocated), line("reserved", memory.reserved)],
    layout: {
      shapes,
      hovermode: "x",
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      xaxis: {
        range: [scope.startNs / time.ns, scope.endNs / time.ns],
        ticksuffix: ` ${time.name}`,
        fixedrange: true,
      },
      yaxis: { rangemode: "tozero", ticksuffix: ` ${size.name}`, fixedrange: true },
    },
  };
}
