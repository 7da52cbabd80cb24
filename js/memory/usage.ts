/** Memory over time, and what holds it. `views/memory/records.py` answers. No DOM here. */

import { groupBy } from "../core/group-by";
import type { Span } from "../core/span";
import { textAt } from "../core/wire";
import type { DeviceMemory } from "./questions.generated";

export type { DeviceMemory };
export type Series = DeviceMemory["allocated"];

export interface Moment {
  timeNs: number;
  bytes: number;
}

export interface Holder {
  name: string;
  bytes: number;
  count: number;
  /** The op that made the largest of these allocations, or NaN. */
  slice: number;
  startNs: number;
}

/** The highest point in the span. A level reached before the span counts if it lasted into it. */
export function peakIn({ timeNs, value }: Series, span: Span): Moment | null {
  let peak: Moment | null = null;
  for (const [at, ns] of timeNs.entries()) {
    const lastsIntoSpan = ns <= span.endNs && !(timeNs[at + 1] <= span.startNs);
    if (lastsIntoSpan && (!peak || value[at] > peak.bytes)) {
      peak = { timeNs: Math.max(ns, span.startNs), bytes: value[at] };
    }
  }
  return peak;
}

/** The allocations alive at a time, by the op that made them, the largest total first. */
export function holdersAt({ allocations }: DeviceMemory, timeNs: number): Holder[] {
  const { startNs, endNs, bytes, slice, name } = allocations;
  const alive = Array.from(bytes.keys())
    .filter((row) => !(startNs[row] > timeNs || endNs[row] <= timeNs))
    .sort((a, b) => bytes[b] - bytes[a]);
  const byOp = groupBy(alive, (row) => textAt(name, row) ?? "No op");
  return Array.from(byOp, ([op, rows]) => ({
    name: op,
    bytes: rows.reduce((sum, row) => sum + bytes[row], 0),
    count: rows.length,
    slice: slice[rows[0]],
    startNs: startNs[rows[0]],
  })).sort((a, b) => b.bytes - a.bytes);
}
