/** Instant events, as notches on the ruler. Those too close to tell apart share one. */

import { html } from "lit-html";
import { formatCount, formatTime } from "../core/format";
import { groupBy } from "../core/group-by";
import type { Summary } from "../core/source";
import { textAt } from "../core/wire";
import type { Scale } from "./scale";

const NOTCH_PX = 8;
const MOST_NAMED = 8;

export function instantNotches({ name, timeNs, count }: Summary["instants"], scale: Scale) {
  const { startNs, endNs } = scale.window;
  const inSight = [...timeNs.keys()].filter(
    (row) => startNs <= timeNs[row] && timeNs[row] <= endNs,
  );
  const notches = groupBy(inSight, (row) => Math.floor(scale.toPx(timeNs[row]) / NOTCH_PX));
  return [...notches.values()].map((rows) => {
    const lines = rows
      .slice(0, MOST_NAMED)
      .map((row) => `${textAt(name, row)} at ${formatTime(timeNs[row])}`);
    const unnamed = rows.reduce((sum, row) => sum + count[row], 0) - lines.length;
    if (unnamed) lines.push(`and ${formatCount(unnamed)} more`);
    const leftPx = scale.toPx(timeNs[rows[0]]);
    return html`<i class="npl-instant" style="left:${leftPx}px" title=${lines.join("\n")}></i>`;
  });
}
