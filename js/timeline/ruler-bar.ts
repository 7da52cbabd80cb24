/** The time ruler, with its markers and instant events. Dragging along it zooms. */

import type { ReadonlySignal } from "@preact/signals-core";
import { html } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";
import { formatDuration, formatTime } from "../core/format";
import { addChild, show } from "../core/lifetime";
import { lengthNs } from "../core/span";
import type { Store } from "../core/store";
import { onDrag } from "./drag";
import { instantNotches } from "./instants";
import type { TimelineModel } from "./model";
import { sweep } from "./pointer";
import type { Ruler } from "./ruler";

const LABEL_ROOM_PX = 64;

export function mountRuler(
  element: HTMLElement,
  model: TimelineModel,
  ruler: ReadonlySignal<Ruler>,
  lifetime: AbortSignal,
): void {
  show(lifetime, addChild(element, "npl-corner"), () => {
    const wide = formatDuration(lengthNs(model.store.window.value));
    return html`<span class="npl-fill npl-clip">${wide} wide</span><b>${ruler.value.base}</b>`;
  });
  const ticks = addChild(element, "npl-ticks");
  ticks.title = "Drag to zoom";
  show(lifetime, ticks, () => {
    const scale = model.scale.value;
    const labels = ruler.value.ticks.map(({ xPx, label }) => {
      const fits = xPx + LABEL_ROOM_PX < scale.widthPx;
      return html`<span style="left:${xPx}px">${fits ? label : ""}</span>`;
    });
    const inSight = Object.entries(model.store.markers.value).filter(
      ([, ns]) => scale.window.startNs <= ns && ns <= scale.window.endNs,
    );
    return html`${labels}${instantNotches(model.store.summary.instants, scale)}${repeat(
      inSight,
      ([name]) => name,
      ([name, ns]) => flag(model.store, name, ns, scale.toPx(ns)),
    )}`;
  });
  onDrag(ticks, lifetime, (down) =>
    (down.target as Element).closest(".npl-marker")
      ? null
      : sweep(model, ticks, down, down.shiftKey ? "measure" : "zoom"),
  );
}

function flag(store: Store, name: string, ns: number, xPx: number) {
  const remove = () => {
    const others = Object.entries(store.markers.value).filter(([other]) => other !== name);
    store.markers.value = Object.fromEntries(others);
  };
  const rename = (event: Event) => {
    const wanted = (event.target as HTMLInputElement).value.trim();
    remove();
    if (wanted) addMarker(store, ns, wanted);
  };
  return html`<div class="npl-marker" style="left:${xPx}px" title=${formatTime(ns)}>
    <input aria-label="Marker name" size=${name.length} .value=${name} @change=${rename} />
    <button aria-label="Remove marker" @click=${remove}>✕</button>
  </div>`;
}

export function addMarker(store: Store, ns: number, wanted = "Marker"): void {
  const markers = store.markers.value;
  let name = wanted;
  for (let serial = 2; Object.hasOwn(markers, name); serial++) name = `${wanted} ${serial}`;
  store.markers.value = { ...markers, [name]: Math.round(ns) };
}
