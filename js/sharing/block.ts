/** The timeline's marks in a saved page. */

import type { Block, BlockRequest } from "../core/source";
import { firstWhere, hull, lengthNs } from "../core/span";
import { merged } from "../timeline/marks";
import { gather, type SavedSlices } from "./slices";

export const MOST_MARKS = 40_000;

/** Every slice if they fit in `mostMarks`; else merged, more coarsely if need be. */
export function answerBlock(
  request: BlockRequest,
  { marks, rows }: Pick<SavedSlices, "marks" | "rows">,
  mostMarks = MOST_MARKS,
): Block {
  const wanted = request.rows?.toSorted((a, b) => a - b).map((row) => rows[row]) ?? rows;
  const visible = wanted.map((row) => {
    const first = firstWhere(0, row.length, (at) => marks.endNs[row[at]] >= request.startNs);
    const stop = firstWhere(first, row.length, (at) => marks.startNs[row[at]] > request.endNs);
    return row.subarray(first, stop);
  });
  const count = visible.reduce((sum, row) => sum + row.length, 0);
  // The id of a run is a position in `marks`.
  const runsOf = (bucketNs: number) =>
    visible.flatMap((row) =>
      merged(0, row.length, bucketNs, (at) => {
        const id = row[at];
        const startNs = marks.startNs[id];
        const endNs = marks.endNs[id];
        return { id, startNs, endNs, count: marks.count[id], weight: endNs - startNs };
      }),
    );
  let bucketNs = count > mostMarks ? Math.max(Math.floor(request.resolutionNs), 1) : 0;
  let runs = runsOf(bucketNs);
  // With a bucket longer than the profile, a row cannot shrink further.
  while (runs.length > mostMarks && bucketNs <= lengthNs(hull(runs))) {
    bucketNs *= 2;
    runs = runsOf(bucketNs);
  }
  const resolutionNs = runs.length === count ? 0 : request.resolutionNs;
  const longest = Int32Array.from(runs, (run) => run.id);
  return {
    ...request,
    resolutionNs,
    marks: {
      row: gather(marks.row, longest),
      id: gather(marks.id, longest),
      name: gather(marks.name, longest),
      startNs: Float64Array.from(runs, (run) => run.startNs),
      endNs: Float64Array.from(runs, (run) => run.endNs),
      count: Int32Array.from(runs, (run) => run.count),
    },
  };
}
