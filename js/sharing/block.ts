/** The timeline's marks in a saved page, merged as `views/level_of_detail.py` merges them. */

import type { Block, BlockRequest, Marks } from "../core/source";
import { firstWhere } from "../core/span";
import type { SavedSlices } from "./slices";

const MOST_EXACT = 48_000;

interface Run {
  first: number;
  last: number;
  longest: number;
  count: number;
}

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
  const runs = visible.flatMap((row) => runsOf(marks, row, resolutionNs));
  return { ...request, resolutionNs, marks: asMarks(marks, runs) };
}

/** A wide mark alone, or the narrow ones that start in one bucket. */
function runsOf({ startNs, endNs, count }: Marks, row: Int32Array, bucketNs: number): Run[] {
  const runs: Run[] = [];
  let openBucket = Number.NaN;
  for (const at of row) {
    const lengthNs = endNs[at] - startNs[at];
    const bucket = lengthNs < bucketNs ? Math.floor(startNs[at] / bucketNs) : Number.NaN;
    if (bucket === openBucket) {
      const run = runs[runs.length - 1];
      if (lengthNs > endNs[run.longest] - startNs[run.longest]) run.longest = at;
      run.last = at;
      run.count += count[at];
    } else {
      runs.push({ first: at, last: at, longest: at, count: count[at] });
    }
    openBucket = bucket;
  }
  return runs;
}

function asMarks(marks: Marks, runs: Run[]): Marks {
  const codes = runs.map((run) => marks.name.codes[run.longest]);
  const used = [...new Set(codes)].sort((a, b) => a - b);
  const newCodes = new Map(used.map((code, index) => [code, index]));
  return {
    row: Int32Array.from(runs, (run) => marks.row[run.first]),
    id: Int32Array.from(runs, (run) => marks.id[run.longest]),
    startNs: Float64Array.from(runs, (run) => marks.startNs[run.first]),
    endNs: Float64Array.from(runs, (run) => marks.endNs[run.last]),
    count: Int32Array.from(runs, (run) => run.count),
    name: {
      codes: Int32Array.from(codes, (code) => newCodes.get(code) ?? -1),
      values: used.map((code) => marks.name.values[code]),
    },
  };
}
