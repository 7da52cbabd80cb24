/** What the mouse and the wheel do over the marks. */

import { batch, type ReadonlySignal } from "@preact/signals-core";
import { nothing, render } from "lit-html";
import { watch } from "../core/lifetime";
import { scaled, shifted } from "../core/span";
import type { Store } from "../core/store";
import { offsetIn, onDrag } from "./drag";
import { type Hit, hitTest, type Scene, type TimelineModel } from "./model";
import { tooltip } from "./tooltip";

const ZOOM_PER_WHEEL_PX = 0.004;
const WHEEL_LINE_PX = 30;
const TIP_OFFSET_PX = 14;

export interface Surfaces {
  timeline: HTMLElement;
  scroller: HTMLElement;
  /** The plot area, as tall as the content. */
  canvas: HTMLElement;
  tip: HTMLElement;
}

export function listenToPointer(
  { timeline, scroller, canvas, tip }: Surfaces,
  model: TimelineModel,
  painted: ReadonlySignal<Scene | null>,
  lifetime: AbortSignal,
): void {
  const { store } = model;
  const options = { signal: lifetime };
  const hitAt = (event: MouseEvent) =>
    painted.value && hitTest(painted.value, model.scale.value, ...offsetIn(canvas, event));

  onDrag(canvas, lifetime, () => {
    const [scale, scrollTop] = [model.scale.value, scroller.scrollTop];
    return {
      move(_, dxPx, dyPx) {
        store.nudge(shifted(scale.window, -dxPx * scale.nsPerPx));
        scroller.scrollTop = scrollTop - dyPx;
      },
      click: (event) => choose(store, hitAt(event)),
    };
  });

  const onDoubleClick = (event: MouseEvent) => {
    const hit = hitAt(event);
    if (hit) store.fit(hit.mark);
  };
  canvas.addEventListener("dblclick", onDoubleClick, options);

  const onMove = (event: PointerEvent) => {
    const hit = event.buttons ? null : hitAt(event);
    store.pointerShare = offsetIn(canvas, event)[0] / model.scale.value.widthPx;
    if (hit?.mark !== model.hover.value?.mark) model.hover.value = hit;
    if (hit) moveTip(tip, timeline, event);
  };
  const onLeave = () => {
    store.pointerShare = null;
    model.hover.value = null;
  };
  canvas.addEventListener("pointermove", onMove, options);
  canvas.addEventListener("pointerleave", onLeave, options);
  watch(lifetime, () => {
    const hit = model.hover.value;
    tip.hidden = !hit;
    canvas.style.cursor = hit ? "pointer" : "";
    render(hit ? tooltip(store, hit) : nothing, tip);
  });
  watch(lifetime, () => {
    // Whatever was under the pointer has moved away.
    void [model.scale.value, model.scrollTop.value];
    model.hover.value = null;
  });

  // A plain vertical turn is left to the browser, which scrolls the lanes and then the page.
  const onWheel = (event: WheelEvent) => {
    const scale = model.scale.value;
    const unitPx = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PX;
    if (event.ctrlKey || event.metaKey) {
      const factor = Math.exp(event.deltaY * unitPx * ZOOM_PER_WHEEL_PX);
      const xPx = Math.max(offsetIn(canvas, event)[0], 0);
      store.nudge(scaled(scale.window, factor, scale.toNs(xPx)));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      store.nudge(shifted(scale.window, (event.deltaX || event.deltaY) * unitPx * scale.nsPerPx));
    } else {
      return;
    }
    event.preventDefault();
  };
  timeline.addEventListener("wheel", onWheel, { ...options, passive: false });
}

function choose(store: Store, hit: Hit | null): void {
  batch(() => {
    if (!hit) {
      store.select(null);
    } else if (hit.row.depth < 0) {
      const { api } = store.matches.filter.value;
      // The row must be in the list to be seen as selected.
      if (api !== null) store.matches.refine({ api: hit.mark.name });
      store.select({ kind: "match", index: hit.mark.id });
      store.tab.value = "matches";
    } else {
      store.select({ kind: "slice", id: hit.mark.id });
      if (store.tab.value === "matches") store.tab.value = "details";
    }
  });
}

function moveTip(tip: HTMLElement, timeline: HTMLElement, event: MouseEvent): void {
  const [xPx, yPx] = offsetIn(timeline, event);
  const leftPx = Math.min(xPx + TIP_OFFSET_PX, timeline.clientWidth - tip.offsetWidth - 4);
  const fitsBelow = yPx + TIP_OFFSET_PX + tip.offsetHeight < timeline.clientHeight;
  const topPx = fitsBelow ? yPx + TIP_OFFSET_PX : yPx - TIP_OFFSET_PX - tip.offsetHeight;
  tip.style.translate = `${leftPx}px ${topPx}px`;
}
