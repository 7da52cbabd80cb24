/** Kernel groups, and the ceilings that they are under. `views/roofline/points.py` answers. */

import type { Point, Roofline } from "./questions.generated";

export type { Point, Roofline };

export function ceilingUnit(name: string): string {
  return name.endsWith("_tflops") ? "TFLOPS" : "GB/s";
}

/** The compute ceilings that some point is under. */
export function usedCeilings(points: Point[]): string[] {
  return [...new Set(points.map(({ ceiling }) => ceiling))].sort();
}
