/** Kernel groups, and where they stand against the ceilings. `views/roofline/points.py` answers. */

import type { Point, Roofline } from "./questions.generated";

export type { Point, Roofline };

/** By the names that `npulens.roofline` takes. */
export type Ceilings = Map<string, number>;

export const GM = "gm_gb_per_s";
export const L2 = "l2_gb_per_s";

export function ceilingLabel(name: string): string {
  const [unit, dtype] = name.split("_");
  return name.endsWith("_tflops")
    ? `${unit[0].toUpperCase()}${unit.slice(1)} ${dtype}`
    : unit.toUpperCase();
}

export function ceilingUnit(name: string): string {
  return name.endsWith("_tflops") ? "TFLOPS" : "GB/s";
}

/** The compute ceilings that some point is under. */
export function usedCeilings(points: Point[]): string[] {
  return [...new Set(points.map(({ ceiling }) => ceiling))].sort();
}

/** Null unless both of a point's ceilings are known. */
export function standing(point: Point, ceilings: Ceilings) {
  const [peak, gbPerS] = [ceilings.get(point.ceiling), ceilings.get(GM)];
  if (!peak || !gbPerS) return null;
  const memoryRoof = (point.intensity * gbPerS) / 1000;
  return {
    bound: memoryRoof < peak ? "memory" : "compute",
    roofShare: point.tflops / Math.min(memoryRoof, peak),
  };
}
