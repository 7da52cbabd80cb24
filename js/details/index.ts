/** The details panel: everything recorded about the selected slice or match. */

import { html, nothing } from "lit-html";
import { whileWaiting } from "../core/answer";
import type { Focus, Place } from "../core/focus";
import {
  baseName,
  formatCount,
  formatDuration,
  formatTime,
  listName,
  plural,
  shortName,
} from "../core/format";
import { show } from "../core/lifetime";
import type { Match } from "../core/match-list";
import type { Panel } from "../core/panel";
import { prose } from "../core/prose";
import type { SliceRecord } from "../core/source";
import { lengthNs } from "../core/span";
import type { Store } from "../core/store";
import { rangeDetails } from "./range";
import { columns, type Fact, facts } from "./sections";
import "./details.css";

const LINK_LABELS = new Map([
  ["fwdbwd", ["Forward op", "Backward op"]],
  ["async_task_queue", ["Enqueued by", "Dequeued as"]],
]);

/** The frames that `model/stacks.py` passes over to find the source line. */
const FRAMEWORK_FRAME = /^<|(?:^|\/)(?:torch(?:_npu)?\/|(?:contextlib|functools)\.py\()/;

export const mountDetails: Panel = (element, context) => {
  const { store, lifetime } = context;
  const range = rangeDetails(context);
  show(lifetime, element, () => {
    const [selection, focus] = [store.selection.value, store.focus.value];
    if (!selection)
      return html`<p class="npl-empty">Click a slice in the timeline, or Shift+drag to measure a range.</p>`;
    if (selection.kind === "range") return range(selection);
    if (!focus) return html`<p class="npl-empty">${whileWaiting(store.source)}</p>`;
    if (selection.kind === "match")
      return matchDetails(store, focus, store.matches.at(selection.index));
    if (selection.kind === "slice" || selection.ids.length === 1)
      return sliceDetails(store, focus, focus.records[0]);
    const [listed, all] = [focus.records.length, selection.ids.length];
    return columns(
      `${listed < all ? `The first ${listed} of ` : ""}${plural(all, "slice")}`,
      [opList(store, focus)],
      [kernels(store, focus)],
      [stack(focus.records[0])],
    );
  });
};

function sliceDetails(store: Store, focus: Focus, record: SliceRecord) {
  const place = focus.place(record.id);
  const track = store.summary.tracks[place.track];
  const launchedBy = focus.routes.find((route) => route.at(-1)?.id === record.id)?.slice(0, -1);
  const onRoutes = new Set(focus.routes.flat().map(({ id }) => id));
  const links = (record.links ?? [])
    .filter((link) => !onRoutes.has(link.other))
    .map(({ category, other, isOutgoing }): Fact => {
      const labels = LINK_LABELS.get(category ?? "") ?? ["Comes from", "Leads to"];
      return [labels[Number(isOutgoing)], jump(store, focus.place(other))];
    });
  return columns(
    place.name,
    [
      facts("Slice", [
        ["Start", formatTime(place.startNs)],
        ["Duration", formatTime(lengthNs(place))],
        ["Self time", record.child === null ? null : formatTime(record.selfNs)],
        [
          "Device time",
          record.kernelCount ? deviceTime(record.deviceNs, record.kernelCount) : null,
        ],
        [record.isBackward ? "Backward of" : "Source", sourceLine(record.source)],
        ["Lane", `${track.process} › ${track.thread}`],
        ["Category", record.category],
        ["Inside", record.parent === null ? null : jump(store, focus.place(record.parent))],
        ...links,
        ["Slice id", record.id],
      ]),
      facts("Arguments", record.args),
    ],
    [
      places(store, "Launched by", launchedBy ?? []),
      tensors("Inputs", record.inputs),
      tensors("Outputs", record.outputs),
      kernels(store, focus),
    ],
    [facts("Kernel", record.kernel.length > 1 ? record.kernel.map(kernelFact) : []), stack(record)],
  );
}

function matchDetails(store: Store, focus: Focus, match: Match) {
  const kernelCount = focus.records.reduce((sum, record) => sum + record.kernelCount, 0);
  return columns(
    match.api,
    [
      facts("Match", [
        ["Start", formatTime(match.startNs)],
        ["Host time", formatTime(match.hostNs)],
        ["Device time", kernelCount ? deviceTime(match.deviceNs, kernelCount) : null],
        ["Source", sourceLine(match.source)],
        ["Note", match.note && html`${prose(match.note)}`],
      ]),
      kernels(store, focus),
    ],
    [opList(store, focus)],
    [stack(focus.records[0])],
  );
}

function opList(store: Store, focus: Focus) {
  const ops = focus.records.map((record): Fact => {
    const shapes = record.inputs.filter(([shape]) => shape).map((tensor) => tensor.join(" "));
    return [
      formatDuration(lengthNs(focus.place(record.id))),
      html`${jump(store, focus.place(record.id))} <span class="npl-muted">${shapes.join(", ")}</span>`,
    ];
  });
  return facts("Slices", ops);
}

function deviceTime(ns: number, kernelCount: number): string {
  return `${formatTime(ns)} in ${plural(kernelCount, "kernel")}`;
}

function kernelFact([name, value]: SliceRecord["kernel"][number]): Fact {
  const label = name.replace(/_ns$/, " time").replaceAll("_", " ");
  return [label, name.endsWith("_ns") ? formatDuration(Number(value)) : value];
}

function tensors(title: string, list: [string, string][]) {
  return facts(
    title,
    list.map(([shape, type], slot) => [
      String(slot),
      shape || type ? html`${shape} <span class="npl-muted">${type}</span>` : null,
    ]),
  );
}

function places(store: Store, title: string, list: Place[]) {
  return facts(
    title,
    list.map((place) => [formatDuration(lengthNs(place)), jump(store, place)]),
  );
}

function kernels(store: Store, focus: Focus) {
  const total = focus.records.reduce((sum, record) => sum + record.kernelCount, 0);
  const { launched } = focus;
  const cut = total > launched.length ? ` (first ${launched.length} of ${formatCount(total)})` : "";
  return places(store, `Kernels${cut}`, launched);
}

function sourceLine(source: string | null | undefined) {
  return source ? html`<span title=${source}>${baseName(source)}</span>` : null;
}

function stack({ stack: frames, isBackward }: SliceRecord) {
  if (!frames?.length) return nothing;
  return html`<section>
    <h4>${isBackward ? "Call stack of the forward op" : "Call stack, innermost first"}</h4>
    ${frames.map((frame) => {
      return html`<div class="npl-clip npl-code ${FRAMEWORK_FRAME.test(frame) ? "npl-muted" : ""}" title=${frame}
        >${shortName(frame)}</div>`;
    })}
  </section>`;
}

function jump(store: Store, place: Place) {
  return html`<button class="npl-link npl-clip" title=${place.name}
    @click=${() => store.goToSlice(place)}>${listName(place.name)}</button>`;
}
