/** Memory over time, beside the allocations alive at its peak or at a chosen moment. */

import { computed, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer, whileWaiting } from "../core/answer";
import { mountChart } from "../core/chart";
import { choice } from "../core/controls";
import { formatBytes, formatCount, formatDuration, formatShare } from "../core/format";
import { addChild, show, watch } from "../core/lifetime";
import { remember } from "../core/options";
import type { Panel } from "../core/panel";
import { rowNames } from "../core/row-names";
import { scopeOfPanel } from "../core/scope";
import { lengthNs } from "../core/span";
import type { Store } from "../core/store";
import { mountVirtualList } from "../core/virtual-list";
import { figure } from "./figure";
import { type DeviceMemory, type Holder, holdersAt, type Moment, peakIn } from "./usage";
import "./memory.css";

export const mountMemory: Panel = (element, context) => {
  const { store, theme, lifetime } = context;
  const devices = latestAnswer(lifetime, () => store.source.ask("memory", {}));
  const picked = signal("");
  remember(context, "memory", { device: picked });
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
  const names = computed(() => rowNames(holders.value.map(({ name }) => name)));
  watch(lifetime, () => {
    void peak.value;
    clicked.value = null;
  });

  show(lifetime, addChild(element, ""), () => {
    if (memory.value) return nothing;
    const text = devices.value
      ? "No memory was recorded. Profile with profile_memory=True."
      : whileWaiting(store.source);
    return html`<p class="npl-empty">${text}</p>`;
  });
  const panel = addChild(element, "npl-stack");
  watch(lifetime, () => {
    panel.hidden = !memory.value;
  });
  const qualifier = () => (!clicked.value ? "Peak: " : memory.value?.isThinned ? "About " : "");
  show(lifetime, addChild(panel, "npl-bar"), () => {
    // The first device is shown until another is picked.
    const labels = (devices.value ?? []).map(({ device }, at) => [at ? device : "", device]);
    const backToPeak = () => {
      clicked.value = null;
    };
    return html`${choice("Device", picked, Object.fromEntries(labels))} ${scopeOfPanel(store, element)}
      <span class="npl-fill"></span>
      ${moment.value ? headline(store, moment.value, qualifier()) : nothing}
      <button class="npl-button" ?hidden=${!clicked.value} @click=${backToPeak}>Back to the peak</button>`;
  });
  const body = addChild(panel, "npl-memory");
  const chart = addChild(body, "");
  mountChart(chart, context, () =>
    memory.value
      ? figure(
          memory.value,
          store.scope.value,
          moment.value,
          store.settledWindow.value,
          theme.value.text,
        )
      : null,
  );
  // Plotly reports only clicks near a sample, and a flat stretch has none.
  chart.addEventListener("click", ({ clientX, clientY }) => {
    const area = chart.querySelector(".nsewdrag")?.getBoundingClientRect();
    if (!area || !memory.value || clientY < area.top) return;
    const share = (clientX - area.left) / area.width;
    if (share < 0 || share > 1) return;
    const timeNs = Math.round(store.scope.value.startNs + share * lengthNs(store.scope.value));
    const level = peakIn(memory.value.allocated, { startNs: timeNs, endNs: timeNs });
    // Nothing is known before the first record.
    if (level) clicked.value = level;
    store.centreOn(timeNs);
  });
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
    row: (row) =>
      holderRow(store, holders.value[row], names.value[row], moment.value?.bytes ?? Number.NaN),
  });
  show(lifetime, addChild(table, ""), () =>
    memory.value ? leftOut(memory.value, unlisted.value, moment.value?.bytes ?? 0) : nothing,
  );
};

function leftOut({ allocations, allocationCount }: DeviceMemory, bytes: number, ofBytes: number) {
  const isCut = allocations.bytes.length < allocationCount;
  const rest = isCut
    ? "left out or made before recording"
    : "not listed here, such as those made before recording";
  const notes = [
    isCut &&
      `This list draws on ${formatCount(allocations.bytes.length)} of ${formatCount(allocationCount)} allocations: those alive at the peak, then the largest.`,
    bytes > ofBytes / 100 && `${formatBytes(bytes)} more is in blocks ${rest}.`,
  ].filter(Boolean);
  return notes.length ? html`<p class="npl-left-out" role="note">${notes.join(" ")}</p>` : nothing;
}

function headline(store: Store, { timeNs, bytes }: Moment, lead: string) {
  return html`<span class="npl-clip"><b>${lead}${formatBytes(bytes)}</b> allocated at
    <button class="npl-link" @click=${() => store.centreOn(timeNs)}>${formatDuration(timeNs)}</button></span>`;
}

function holderRow(
  store: Store,
  { name, count, bytes, slice, startNs }: Holder,
  shortName: string,
  totalBytes: number,
) {
  const visit = () => (Number.isNaN(slice) ? store.centreOn(startNs || 0) : store.goToId(slice));
  return html`<button class="npl-row" title="${name}\nGo to the largest of these" @click=${visit}>
    <span class="npl-clip">${shortName}</span>
    ${[formatCount(count), formatBytes(bytes), formatShare(bytes / totalBytes)].map((text) => html`<span class="npl-number">${text}</span>`)}
  </button>`;
}
