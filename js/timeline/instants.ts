/** Instant events, as notches on the ruler. Those too close to tell apart share one. */

import { html } from "lit-html";
import { formatTime } from "../core/format";
import type { Summary } from "../core/source";
import { textAt } from "../core/wire";
import { groupBy } from "../matches/list";
import type { Scale } from "./scale";

const NOTCH_PX = 8;
const MOST_NAMED = 8;

export function instantNotches({ name, timeNs, count }: Summary["instants"], scale: Scale) {
  const { startNs, endNs } = scale.window;
  const inSight = [...timeNs.keys()].filter(
    (row) => startNs <= timeNs[row] && timeNs[row] <= endNs,
  );
  const notches = groupBy(inSight, (row) => `${Math.floor(scale.toPx(timeNs[row]) / NOTCH_PX)}`);
  return [...notches.values()].map((rows) => {
    const lines = rows
      .slice(0, MOST_NAMED)
      .map((row) => `${textAt(name, row)} at ${formatTime(timeNs[row])}`);
    const unnamed = rows.reduce((sum, row) => sum + count[row], 0) - lines.length;
    if (unnamed) lines.push(`and ${unnamed.toLocaleString("en")} more`);
    const leftPx = scale.toPx(timeNs[rows[0]]);
    return html`<i class="npl-instant" style="left:${leftPx}px" title=${lines.join("\n")}></i>`;
  });
}
