/** The timeline's marks in a saved page. */

import type { Block, BlockRequest } from "../core/source";
import { firstWhere } from "../core/span";
import { merged } from "../timeline/marks";
import { gather, type SavedSlices } from "./slices";

const MOST_EXACT = 48_000;

export function answerBlock(
  request: BlockRequest,
  { marks, rows }: Pick<SavedSlices, "marks" | "rows">,
): Block {
  const wanted = request.rows?.toSorted((a, b) => a - b).map((row) => rows[row]) ?? rows;
  const visible = wanted.map((row) => {
    const first = firstWhere(0, row.length, (at) => marks.endNs[row[at]] >= request.startNs);
    const stop = firstWhere(first, row.length, (at) => marks.startNs[row[at]] > request.endNs);
    return row.subarray(first, stop);
  });
  const isExact = visible.reduce((sum, row) => sum + row.length, 0) <= MOST_EXACT;
  const resolutionNs = isExact ? 0 : request.resolutionNs;
  // The id of a run is a position in `marks`.
  const runs = visible.flatMap((row) =>
    merged(0, row.length, resolutionNs, (at) => {
      const id = row[at];
      const startNs = marks.startNs[id];
      const endNs = marks.endNs[id];
      return { id, startNs, endNs, count: marks.count[id], weight: endNs - startNs };
    }),
  );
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
