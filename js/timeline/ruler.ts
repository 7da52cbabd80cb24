/** Ticks for the time ruler. */

import { formatTime, unitFor } from "../core/format";
import { lengthNs } from "../core/span";
import type { Scale } from "./scale";

const TICK_GAP_PX = 90;
const MOST_DIGITS = 4;

export interface Ruler {
  /** Set when the ticks count from this time, because their own would be too long to read. */
  base: string | null;
  ticks: { xPx: number; label: string }[];
}

export function ruler(scale: Scale): Ruler {
  const { window } = scale;
  const roughNs = Math.max(scale.nsPerPx * TICK_GAP_PX, 1, window.endNs * Number.EPSILON);
  const power = 10 ** Math.floor(Math.log10(roughNs));
  const stepNs = power * ([1, 2, 5].find((factor) => factor * power >= roughNs) ?? 10);

  const baseStepNs = 10 ** Math.ceil(Math.log10(lengthNs(window)));
  const needsBase = window.endNs / stepNs >= 10 ** MOST_DIGITS;
  const baseNs = needsBase ? Math.floor(window.startNs / baseStepNs) * baseStepNs : 0;
  const unit = unitFor(window.endNs - baseNs);

  const ticks = [];
  for (let tick = Math.ceil(window.startNs / stepNs); tick * stepNs <= window.endNs; tick++) {
    const label = formatTime(tick * stepNs - baseNs, stepNs, unit);
    ticks.push({ xPx: scale.toPx(tick * stepNs), label: needsBase ? `+${label}` : label });
  }
  return { base: needsBase ? formatTime(baseNs, baseStepNs) : null, ticks };
}
