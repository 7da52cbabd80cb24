/** The path's marks as pieces that are wide enough to draw or to step to. No DOM here. */

import { firstWhere, type Span } from "../core/span";
import { textAt } from "../core/wire";
import type { PathBlock } from "./questions.generated";

type Marks = PathBlock["marks"];

export interface Piece extends Span {
  cause: string;
  /** Null for a gap. */
  track: number | null;
  /** Null for a gap, and for host time outside any op. */
  slice: number | null;
  name: string | null;
}

const orNull = (id: number) => (id < 0 ? null : id);
const endOf = (marks: Marks, at: number) => marks.startNs[at] + marks.durNs[at];
const firstEndingAfter = (marks: Marks, ns: number) =>
  firstWhere(0, marks.startNs.length, (at) => endOf(marks, at) > ns);

function pieceAt(marks: Marks, at: number): Piece {
  return {
    startNs: marks.startNs[at],
    endNs: endOf(marks, at),
    cause: textAt(marks.cause, at) ?? "",
    track: orNull(marks.track[at]),
    slice: orNull(marks.slice[at]),
    name: textAt(marks.name, at),
  };
}

/** The longest mark of the cause that takes most time, as in `views/path/marks.py`. */
function heaviest({ cause, durNs }: Marks, first: number, stop: number): number {
  const totals = cause.values.map(() => 0);
  for (let at = first; at < stop; at++) totals[cause.codes[at]] += durNs[at];
  let best = first;
  for (let at = first + 1; at < stop; at++) {
    const lead = totals[cause.codes[at]] - totals[cause.codes[best]];
    if ((lead || durNs[at] - durNs[best]) > 0) best = at;
  }
  return best;
}

/** Short marks that start in one bucket become one piece. */
export function piecesIn(marks: Marks, span: Span, bucketNs: number): Piece[] {
  const { startNs, durNs } = marks;
  const pieces: Piece[] = [];
  const bucketOf = (at: number) =>
    durNs[at] < bucketNs ? Math.floor(startNs[at] / bucketNs) : Number.NaN;
  let first = firstEndingAfter(marks, span.startNs);
  while (first < startNs.length && startNs[first] <= span.endNs) {
    let stop = first + 1;
    while (stop < startNs.length && bucketOf(stop) === bucketOf(first)) stop++;
    const main = pieceAt(marks, heaviest(marks, first, stop));
    pieces.push({ ...main, startNs: startNs[first], endNs: endOf(marks, stop - 1) });
    first = stop;
  }
  return pieces;
}

/** Joins neighbours that touch and agree in `key`. */
export function joined(pieces: Piece[], key: "cause" | "track"): Piece[] {
  const runs: Piece[] = [];
  for (const piece of pieces) {
    const last = runs.at(-1);
    if (last?.endNs === piece.startNs && last[key] === piece[key]) last.endNs = piece.endNs;
    else runs.push({ ...piece });
  }
  return runs;
}

export function pieceUnder(marks: Marks, ns: number, bucketNs: number): Piece | undefined {
  const near = piecesIn(marks, { startNs: ns - 2 * bucketNs, endNs: ns }, bucketNs);
  return near.findLast(({ startNs, endNs }) => startNs <= ns && ns < endNs);
}

/**
 * The next slice after or before a time. Slices shorter than `leastNs` are too small to see, so
 * up to `reachNs` of them are passed over.
 */
export function nextStop(
  marks: Marks,
  fromNs: number,
  way: 1 | -1,
  { leastNs, reachNs }: { leastNs: number; reachNs: number },
): Piece | null {
  const { startNs, durNs, slice } = marks;
  const nearEdge = (at: number) => (way > 0 ? startNs[at] : -endOf(marks, at));
  let stop = -1;
  let limit = Number.POSITIVE_INFINITY;
  let at = firstEndingAfter(marks, fromNs) - (way > 0 ? 0 : 1);
  for (; at >= 0 && at < slice.length && nearEdge(at) < limit; at += way) {
    if (slice[at] < 0) continue;
    if (stop < 0) limit = nearEdge(at) + reachNs;
    stop = at;
    if (durNs[at] >= leastNs) break;
  }
  return stop < 0 ? null : pieceAt(marks, stop);
}
