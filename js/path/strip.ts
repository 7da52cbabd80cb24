/** The row under the ruler: the path by cause, whichever lanes are in sight. */

import { signal } from "@preact/signals-core";
import { html, nothing, svg } from "lit-html";
import type { Part, TimeAxis } from "../core/feature";
import { formatDuration, listName } from "../core/format";
import { groupBy } from "../core/group-by";
import { lengthNs } from "../core/span";
import { CAUSES } from "./causes";
import { type PathModel, pathOf } from "./model";
import { joined, type Piece, piecesIn, pieceUnder } from "./pieces";

export const BUCKET_PX = 2;
const HEIGHT_PX = 12;
const COARSE_PX = 8;

export const pathStrip: Part<[TimeAxis]> = (context) => {
  const model = pathOf(context);
  const hovered = signal("");
  return (axis) => {
    const marks = model.block.value?.marks;
    const bucketNs = axis.nsPerPx * BUCKET_PX;
    const pieces = marks ? joined(piecesIn(marks, axis.window, bucketNs), "cause") : [];
    const under = (event: MouseEvent) => {
      const xPx = event.clientX - (event.currentTarget as Element).getBoundingClientRect().left;
      return marks && pieceUnder(marks, axis.window.startNs + xPx * axis.nsPerPx, bucketNs);
    };
    const describe = (event: MouseEvent) => {
      hovered.value = description(under(event));
    };
    const visit = (event: MouseEvent) => {
      const piece = under(event);
      if (piece) model.visit(piece);
    };
    const boxes = (some: Piece[]) =>
      some
        .map((piece) => axis.extent(piece))
        .map(([leftPx, rightPx]) => `M${leftPx} 5H${rightPx}v${HEIGHT_PX}H${leftPx}z`)
        .join("");
    const current = model.current.value;
    return html`${controls(model)}
      <div class="npl-path-strip" data-npulens="path-strip" title=${hovered.value}
        @pointermove=${describe} @click=${visit}>
        <svg aria-hidden="true">
          ${[...groupBy(pieces, ({ cause }) => cause)].map(
            ([cause, own]) =>
              svg`<path data-cause=${cause} style="fill:${CAUSES[cause].color}" d=${boxes(own)} />`,
          )}
          ${current ? svg`<path class="npl-path-current" d=${boxes([current])} />` : nothing}
        </svg>
        ${coarseness(model, axis)}
      </div>`;
  };
};

/** With a kernel, finer marks are on their way. */
function coarseness({ block, store }: PathModel, { nsPerPx }: TimeAxis) {
  const resolutionNs = block.value?.resolutionNs ?? 0;
  if (store.source.hasKernel || resolutionNs < COARSE_PX * nsPerPx) return nothing;
  return html`<span class="npl-tag">Merged to ${formatDuration(resolutionNs)} in this page</span>`;
}

function description(piece: Piece | undefined): string {
  if (!piece) return "Outside every step";
  const what = piece.name === null ? CAUSES[piece.cause].meaning : listName(piece.name);
  return `${piece.cause}, ${formatDuration(lengthNs(piece))}: ${what}`;
}

function controls(model: PathModel) {
  const isOff = !model.block.value?.marks.startNs.length;
  const stepButton = (way: 1 | -1, symbol: string, label: string, key: string) =>
    html`<button class="npl-button" aria-label="${label} on the path" title="${label} on the path (${key})"
      ?disabled=${isOff} @click=${() => model.step(way)}>${symbol}</button>`;
  return html`<div class="npl-corner npl-path-controls">
    <button class="npl-button npl-fill" aria-pressed=${model.isDrawn.value} ?disabled=${isOff}
      title="Show or hide the critical path in the lanes (P)" @click=${() => model.toggle()}><i></i>Critical path</button>
    <span class="npl-choice">${stepButton(-1, "‹", "Back", ",")}${stepButton(1, "›", "Forward", ".")}</span>
  </div>`;
}
