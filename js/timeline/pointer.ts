/** What the mouse and the wheel do in the timeline. */

import { batch, type ReadonlySignal } from "@preact/signals-core";
import { watch } from "../core/lifetime";
import { between, padded, scaled, shifted } from "../core/span";
import { addTip } from "../core/tip";
import { type Drag, offsetIn, onDrag } from "./drag";
import { GUTTER_PX, type TimelineModel } from "./model";
import { type Hit, hitTest, type Pane, type Scene } from "./scene";
import { tooltip } from "./tooltip";

const ZOOM_PER_WHEEL_PX = 0.004;
const WHEEL_LINE_PX = 30;

export interface Surfaces {
  timeline: HTMLElement;
  scroller: HTMLElement;
  /** The plot area, as tall as the content. */
  canvas: HTMLElement;
}

/** A drag that covers a span of time, and then zooms to it or selects it. */
export function sweep(
  model: TimelineModel,
  area: HTMLElement,
  down: PointerEvent,
  purpose: "zoom" | "measure",
): Drag {
  const timeAt = (event: PointerEvent) => model.scale.value.toNs(offsetIn(area, event)[0]);
  const fromNs = timeAt(down);
  return {
    move(event) {
      model.sweep.value = between(fromNs, timeAt(event));
    },
    end(event) {
      const span = padded(between(fromNs, timeAt(event)), 0);
      model.sweep.value = null;
      if (purpose === "zoom") model.store.zoomTo(span);
      else model.store.measure(span);
    },
  };
}

export function listenToPointer(
  { timeline, scroller, canvas }: Surfaces,
  pane: Pane,
  painted: ReadonlySignal<Scene | null>,
  lifetime: AbortSignal,
): void {
  const { model } = pane;
  const { store } = model;
  const options = { signal: lifetime };
  const tip = addTip(timeline);
  const hitAt = (event: MouseEvent) =>
    painted.value && hitTest(painted.value, model.scale.value, ...offsetIn(canvas, event));

  // A click on a band zooms, so the second half of a double-click would land on something else.
  let [wasOnBand, isSecondOnBand] = [false, false];
  const onPress = ({ detail }: MouseEvent) => {
    isSecondOnBand = wasOnBand && detail > 1;
  };
  const click = (event: PointerEvent) => {
    if (isSecondOnBand) return;
    const hit = hitAt(event);
    wasOnBand = hit ? hit.row.depth < 0 : false;
    choose(model, hit);
  };

  onDrag(canvas, lifetime, (down) => {
    const mode = down.shiftKey ? "measure" : down.altKey ? "zoom" : model.dragMode.value;
    const [scale, scrollTop] = [model.scale.value, scroller.scrollTop];
    const pan: Drag = {
      move(_, dxPx, dyPx) {
        store.nudge(shifted(scale.window, -dxPx * scale.nsPerPx));
        scroller.scrollTop = scrollTop - dyPx;
      },
    };
    const drag = mode === "pan" ? pan : sweep(model, canvas, down, mode);
    return { ...drag, click };
  });

  const onDoubleClick = (event: MouseEvent) => {
    const hit = hitAt(event);
    if (hit && !isSecondOnBand) store.fit(hit.mark);
  };
  const onMove = (event: PointerEvent) => {
    const hit = event.buttons ? null : hitAt(event);
    model.pointerPx = offsetIn(canvas, event)[0];
    pane.hover.value = hit;
    if (hit) tip.show(tooltip(store, hit), event);
  };
  const onLeave = () => {
    model.pointerPx = null;
    pane.hover.value = null;
  };
  canvas.addEventListener("mousedown", onPress, options);
  canvas.addEventListener("dblclick", onDoubleClick, options);
  canvas.addEventListener("pointermove", onMove, options);
  canvas.addEventListener("pointerleave", onLeave, options);
  watch(lifetime, () => {
    if (!pane.hover.value) tip.hide();
    const idle = model.dragMode.value === "pan" ? "grab" : "crosshair";
    canvas.style.cursor = pane.hover.value ? "pointer" : idle;
  });
  watch(lifetime, () => {
    // Whatever was under the pointer has moved away.
    void [model.scale.value, pane.viewport.scrollTop.value, pane.layout.value];
    pane.hover.value = null;
  });
}

/** A plain vertical turn is left to the browser, which scrolls the lanes and then the page. */
export function listenToWheel(timeline: HTMLElement, model: TimelineModel, lifetime: AbortSignal) {
  const onWheel = (event: WheelEvent) => {
    const scale = model.scale.value;
    const unitPx = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PX;
    if (event.ctrlKey || event.metaKey) {
      const factor = Math.exp(event.deltaY * unitPx * ZOOM_PER_WHEEL_PX);
      const xPx = Math.max(offsetIn(timeline, event)[0] - GUTTER_PX, 0);
      model.store.nudge(scaled(scale.window, factor, scale.toNs(xPx)));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      const byNs = (event.deltaX || event.deltaY) * unitPx * scale.nsPerPx;
      model.store.nudge(shifted(scale.window, byNs));
    } else {
      return;
    }
    event.preventDefault();
  };
  timeline.addEventListener("wheel", onWheel, { signal: lifetime, passive: false });
}

function choose({ store, lanes }: TimelineModel, hit: Hit | null): void {
  batch(() => {
    if (!hit || hit.row.lane.track.counter) {
      store.select(null);
    } else if (hit.row.lane.isCollapsed) {
      lanes.set("collapsed", hit.row.lane.track.id, false);
    } else if (hit.row.depth < 0) {
      const { api } = store.matches.filter.value;
      // The row must be in the list to be seen as selected.
      if (api !== null) store.matches.refine({ api: hit.mark.name });
      store.goToMatch(hit.mark.id);
      store.tab.value = "matches";
    } else {
      store.select({ kind: "slice", id: hit.mark.id });
      store.offerDetails();
    }
  });
}
