/** The flame timeline. */

import { computed, untracked } from "@preact/signals-core";
import { html } from "lit-html";
import { formatDuration } from "../core/format";
import { addChild, scrollTopOf, show, sizeOf, watch } from "../core/lifetime";
import type { Panel } from "../core/panel";
import { lengthNs } from "../core/span";
import type { Reveal } from "../core/store";
import { laneNames } from "./lane-names";
import { HEADING_PX, ROW_PX } from "./lanes";
import { GUTTER_PX, TimelineModel } from "./model";
import { overlay } from "./overlay";
import { mountOverview } from "./overview";
import { paintScenes } from "./painter";
import { listenToPointer } from "./pointer";
import { ruler } from "./ruler";
import { toolbar } from "./toolbar";
import "./timeline.css";

const LABEL_ROOM_PX = 64;

export const mountTimeline: Panel = (timeline, context) => {
  const { store, lifetime } = context;
  timeline.dataset.npulens = "timeline";
  timeline.tabIndex = 0;
  timeline.ariaLabel = "Flame timeline";
  timeline.style.setProperty("--npl-gutter", `${GUTTER_PX}px`);

  show(lifetime, addChild(timeline, "npl-bar npl-toolbar"), () => toolbar(store));
  const overview = addChild(timeline, "npl-overview");
  const rulerBar = addChild(timeline, "npl-ruler");
  const scroller = addChild(timeline, "npl-scroller");
  const tip = addChild(timeline, "npl-tip");
  const content = addChild(scroller, "npl-content");
  const grid = addChild(content, "npl-grid");
  const lanes = addChild(content, "npl-lanes");
  const canvas = addChild(content, "npl-canvas");
  const plot = addChild(canvas, "npl-plot");

  const model = new TimelineModel(
    store,
    sizeOf(scroller, lifetime),
    scrollTopOf(scroller, lifetime),
  );
  const marks = computed(() => ruler(model.scale.value));
  const painted = paintScenes(plot, timeline, model, context);
  mountOverview(overview, model, lifetime);
  listenToPointer({ timeline, scroller, canvas, tip }, model, painted, lifetime);

  show(lifetime, lanes, () => laneNames(model));
  show(lifetime, addChild(canvas, "npl-overlay"), () => overlay(model));
  show(lifetime, grid, () =>
    marks.value.ticks.map(({ xPx }) => html`<i style="left:${xPx}px"></i>`),
  );
  show(lifetime, rulerBar, () => {
    const { base, ticks } = marks.value;
    const { window, widthPx } = model.scale.value;
    return html`<div class="npl-corner">
        <span class="npl-fill npl-clip">${formatDuration(lengthNs(window))} wide</span><b>${base}</b>
      </div>
      <div class="npl-ticks">
        ${ticks.map(({ xPx, label }) => html`<span style="left:${xPx}px">${xPx + LABEL_ROOM_PX < widthPx ? label : ""}</span>`)}
      </div>`;
  });
  watch(lifetime, () => {
    scroller.style.setProperty("--npl-content-height", `${model.layout.value.heightPx}px`);
  });
  watch(lifetime, () => {
    const target = store.reveal.value;
    // After the batch that asked, so that an expanded lane has its height.
    if (target) {
      untracked(() => model.expand(target.track));
      queueMicrotask(() => scrollTo(scroller, model, target));
    }
  });
};

function scrollTo(scroller: HTMLElement, model: TimelineModel, { track, depth }: Reveal): void {
  const layout = model.layout.value;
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
