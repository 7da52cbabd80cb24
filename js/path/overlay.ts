/** The path as a line along the top of each lane that it runs on. */

import { nothing, svg } from "lit-html";
import type { LaneGeometry, Part } from "../core/feature";
import { padded } from "../core/span";
import { pathOf } from "./model";
import { joined, type Piece, piecesIn } from "./pieces";
import { BUCKET_PX } from "./strip";

/** Links between narrower stretches than this would hide the lanes behind them. */
const LINKED_FROM_PX = 8;

export const pathOverlay: Part<[LaneGeometry]> = (context) => {
  const model = pathOf(context);
  return (lanes) => {
    const marks = model.isDrawn.value && model.block.value?.marks;
    if (!marks) return nothing;
    const pieces = piecesIn(marks, padded(lanes.window, 0.1), lanes.nsPerPx * BUCKET_PX);
    return pathThroughLanes(pieces, lanes);
  };
};

export function pathThroughLanes(pieces: Piece[], lanes: LaneGeometry) {
  const { along, across } = outlines(joined(pieces, "track"), lanes);
  return svg`<g data-npulens="path">
    <path class="npl-path-links" d=${across} /><path class="npl-path-line" d=${along} /></g>`;
}

/** A link passes over gaps and hidden lanes, but does not join one step to the next. */
function outlines(stretches: Piece[], lanes: LaneGeometry) {
  let [along, across] = ["", ""];
  let last: { xPx: number; yPx: number; widthPx: number } | null = null;
  for (const [index, stretch] of stretches.entries()) {
    if (stretches[index - 1]?.endNs !== stretch.startNs) last = null;
    const row = stretch.track === null ? undefined : lanes.rowOf(stretch.track, 0);
    if (!row) continue;
    const [leftPx, rightPx] = lanes.extent(stretch);
    const [yPx, widthPx] = [row.topPx - 0.5, rightPx - leftPx];
    along += `M${leftPx} ${yPx}H${rightPx}`;
    if (last && last.yPx !== yPx && Math.max(last.widthPx, widthPx) >= LINKED_FROM_PX) {
      across += `M${last.xPx} ${last.yPx}L${leftPx} ${yPx}`;
    }
    last = { xPx: rightPx, yPx, widthPx };
  }
  return { along, across };
}
