/** Outlines and arrows for the selection and the hover. They follow a gesture exactly. */

import { html, nothing, svg } from "lit-html";
import type { LaneGeometry, TimeAxis } from "../core/feature";
import type { Focus, Place } from "../core/focus";
import { formatDuration } from "../core/format";
import { lengthNs, overlaps, type Span } from "../core/span";
import type { Box } from "./lanes";
import type { Scale } from "./scale";
import type { Hit, Pane } from "./scene";

const FAR_PX = 3000;
/** With more kernels than this, stops at the queue and the runtime would be a tangle. */
const MOST_FULL_ROUTES = 2;

export function overlay(pane: Pane, selectedMarks: Hit[]) {
  const { store, scale, sweep } = pane.model;
  const [layout, drawn, focus] = [pane.layout.value, pane.drawn.value, store.focus.value];
  const [selection, hover] = [store.selection.value, pane.hover.value];
  const match = selection?.kind === "match" ? store.matches.at(selection.index) : undefined;
  const range = sweep.value ?? (selection?.kind === "range" ? selection : null);
  const outlined = (style: string) => (place: Place) =>
    outline(pane, place, layout.boxOf(place.track, place.depth), style);
  const markerLine = (ns: number) =>
    outline(pane, { startNs: ns, endNs: ns }, drawn, "npl-marker-line");
  return html`<svg style="top:${drawn.topPx}px;height:${drawn.heightPx}px" aria-hidden="true">
      <g transform="translate(0 ${-drawn.topPx})">
        ${Object.values(store.markers.value).map(markerLine)}
        ${hover && !hover.row.lane.isCollapsed ? outline(pane, hover.mark, hover.row, "npl-hovered") : nothing}
        ${match ? outline(pane, match, layout.boxOf(match.track, -1 - match.bandRow), "npl-selected") : nothing}
        ${focus?.selected.map(outlined("npl-selected"))}
        ${selectedMarks.length ? outlines(pane, selectedMarks) : nothing}
        ${focus?.launched.map(outlined("npl-launched"))}
        ${focus ? hops(focus).map(([from, to]) => arrow(pane, from, to)) : nothing}
      </g>
    </svg>
    ${range && overlaps(range, scale.value.window) ? rangeBox(pane, range) : nothing}`;
}

export type FeatureOverlay = (lanes: LaneGeometry) => unknown;

export function timeAxis(scale: Scale): TimeAxis {
  const { window, nsPerPx } = scale;
  return { window, nsPerPx, extent: (span) => scale.extent(span, FAR_PX) };
}

/** A layer apart from the selection's, so that a hover does not draw it again. */
export function featureOverlays(pane: Pane, overlays: FeatureOverlay[]) {
  const [scale, layout, drawn] = [pane.model.scale.value, pane.layout.value, pane.drawn.value];
  const lanes: LaneGeometry = {
    ...timeAxis(scale),
    rowOf: (track, depth) => layout.boxOf(track, depth),
  };
  return html`<svg style="top:${drawn.topPx}px;height:${drawn.heightPx}px" aria-hidden="true">
    <g transform="translate(0 ${-drawn.topPx})">${overlays.map((draw) => draw(lanes))}</g>
  </svg>`;
}

function rangeBox(pane: Pane, range: Span) {
  const [leftPx, rightPx] = pane.model.scale.value.extent(range, 2);
  return html`<div class="npl-range" style="left:${leftPx}px;width:${rightPx - leftPx}px">
    ${pane.isPinned ? nothing : html`<b>${formatDuration(lengthNs(range))}</b>`}
  </div>`;
}

function hops(focus: Focus): [Place, Place][] {
  const { routes } = focus;
  const shown =
    routes.length > MOST_FULL_ROUTES
      ? routes.map((route) => [route[0], route[route.length - 1]])
      : routes;
  const onRoutes = new Set(routes.flat().map(({ id }) => id));
  // The links of several ops at once would hide the arrows to their kernels.
  const links = (focus.records.length > 1 ? [] : focus.records).flatMap((record) =>
    (record.links ?? [])
      .filter((link) => !onRoutes.has(link.other))
      .map((link) => {
        const ends = [focus.place(record.id), focus.place(link.other)];
        return link.isOutgoing ? ends : ends.reverse();
      }),
  );
  return [...shown, ...links].flatMap((stops) =>
    stops.slice(1).map((stop, index): [Place, Place] => [stops[index], stop]),
  );
}

function outline(pane: Pane, span: Span, box: Box | undefined, style: string) {
  const scale = pane.model.scale.value;
  if (!box || !overlaps(span, scale.window)) return nothing;
  const [leftPx, rightPx] = scale.extent(span, 10);
  return svg`<rect class=${style} x=${leftPx} y=${box.topPx} width=${rightPx - leftPx}
    height=${box.heightPx} rx="1" />`;
}

/** One path, since there may be thousands. */
function outlines(pane: Pane, hits: Hit[]) {
  const boxes = hits.map(({ row, mark }) => {
    const [leftPx, rightPx] = pane.model.scale.value.extent(mark, 10);
    return `M${leftPx} ${row.topPx}H${rightPx}v${row.heightPx}H${leftPx}z`;
  });
  return svg`<path class="npl-selected" d=${boxes.join("")} />`;
}

/** From edge to facing edge, so that it crosses neither slice's label. */
function arrow(pane: Pane, from: Place, to: Place) {
  const [scale, layout] = [pane.model.scale.value, pane.layout.value];
  const [source, target] = [from, to].map((place) => layout.boxOf(place.track, place.depth));
  if (!source || !target) return nothing;
  const [x0, x1] = [from, to].map((place) => scale.extent(place, FAR_PX)[0]);
  const down = target.topPx >= source.topPx ? 1 : -1;
  const y0 = source.topPx + (down > 0 ? source.heightPx : 0);
  const y1 = target.topPx + (down > 0 ? 0 : target.heightPx);
  const bendPx = down * Math.min(Math.max(Math.abs(y1 - y0) / 2, 16), 60);
  const curve = `M${x0} ${y0}C${x0} ${y0 + bendPx} ${x1} ${y1 - bendPx} ${x1} ${y1 - down * 5}`;
  return svg`<path class="npl-arrow" d=${curve} />
    <path class="npl-arrow-head" d="M${x1} ${y1}l-3.5 ${-down * 6}h7z" />`;
}
