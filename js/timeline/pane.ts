/** The elements of one scrolling list of lanes. */

import { computed, type ReadonlySignal } from "@preact/signals-core";
import { html } from "lit-html";
import { addChild, scrollTopOf, show, sizeOf, watch } from "../core/lifetime";
import type { PanelContext } from "../core/panel";
import type { Reveal } from "../core/store";
import { laneNames } from "./lane-names";
import { HEADING_PX, ROW_PX } from "./lanes";
import { GUTTER_PX, type TimelineModel } from "./model";
import { type FeatureOverlay, featureOverlays, overlay } from "./overlay";
import { type Painter, paintScenes } from "./painter";
import { listenToPointer } from "./pointer";
import type { Ruler } from "./ruler";
import { Pane, selectedMarks } from "./scene";

export interface PaneOptions {
  model: TimelineModel;
  ruler: ReadonlySignal<Ruler>;
  overlays: FeatureOverlay[];
  isPinned: boolean;
}

export function mountPane(
  timeline: HTMLElement,
  { model, ruler, overlays, isPinned }: PaneOptions,
  context: PanelContext,
): Painter & { scrollTo(target: Reveal): void } {
  const { lifetime } = context;
  const scroller = addChild(timeline, isPinned ? "npl-pinned" : "npl-scroller");
  const content = addChild(scroller, "npl-content");
  const grid = addChild(content, "npl-grid");
  const names = addChild(content, "npl-lanes");
  const canvas = addChild(content, isPinned ? "npl-marks" : "npl-marks npl-canvas");

  const size = sizeOf(scroller, lifetime);
  const viewport = {
    heightPx: computed(() => size.value.height),
    scrollTop: scrollTopOf(scroller, lifetime),
  };
  const pane = new Pane(
    model,
    isPinned ? model.lanes.pinned : model.lanes.listed,
    viewport,
    isPinned,
  );
  const painter = paintScenes(addChild(canvas, "npl-plot"), pane, context);
  listenToPointer({ timeline, scroller, canvas }, pane, painter.painted, lifetime);

  show(lifetime, names, () => laneNames(pane));
  const selected = computed(() =>
    selectedMarks(painter.painted.value, model.store.selection.value),
  );
  if (overlays.length) {
    show(lifetime, addChild(canvas, "npl-overlay"), () => featureOverlays(pane, overlays));
  }
  show(lifetime, addChild(canvas, "npl-overlay"), () => overlay(pane, selected.value));
  show(lifetime, grid, () =>
    ruler.value.ticks.map(({ xPx }) => html`<i style="left:${xPx}px"></i>`),
  );
  watch(lifetime, () => {
    scroller.style.setProperty("--npl-content-height", `${pane.layout.value.heightPx}px`);
    if (isPinned) scroller.hidden = pane.tracks.value.length === 0;
    else model.widthPx.value = Math.max(size.value.width - GUTTER_PX, 0);
  });
  return { ...painter, scrollTo: (target) => scrollTo(scroller, pane, target) };
}

function scrollTo(scroller: HTMLElement, pane: Pane, { track, depth }: Reveal): void {
  const layout = pane.layout.value;
  const [lane, row] = [layout.lane(track), layout.boxOf(track, depth)];
  if (!lane || !row) return;
  const viewPx = scroller.clientHeight;
  const rowsBelowPx = Math.min(lane.topPx + lane.heightPx - row.topPx, 6 * ROW_PX, viewPx / 2);
  if (row.topPx < scroller.scrollTop) {
    scroller.scrollTop = Math.max(lane.topPx - HEADING_PX, row.topPx - viewPx / 2);
  } else {
    scroller.scrollTop = Math.max(scroller.scrollTop, row.topPx + rowsBelowPx - viewPx);
  }
}
