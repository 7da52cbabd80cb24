/** Where a schedule's spans lie in the pipeline chart: a row for each rank, and time across. */

import { type Rect, Shapes } from "../core/shapes";
import { lengthNs, type Span } from "../core/span";
import type { Theme } from "../core/theme";
import { textAt } from "../core/wire";
import type { Schedule } from "./data";

/** In the order of drawing. `views/cluster/snapshot.py` has the same light colours. */
export const KINDS: Record<string, { label: string; light: string; dark: string }> = {
  other: { label: "other compute", light: "#b9aee0", dark: "#5d5390" },
  forward: { label: "forward", light: "#86b8ea", dark: "#2f6aa8" },
  backward: { label: "backward", light: "#7cc9ad", dark: "#27785d" },
  wait: { label: "wait", light: "#d9dde3", dark: "#3a404a" },
  collective: { label: "collective", light: "#f0b862", dark: "#9a6a1c" },
  send: { label: "send", light: "#c4500a", dark: "#f08a45" },
  path: { label: "critical path", light: "#d1245e", dark: "#ff5c8f" },
};
export const ROW_PX = 26;
const [PATH_PX, OVERLAPPED_PX, GAP_PX] = [3, 6, 3];

export function colorOf(kind: string, theme: Theme): string {
  return KINDS[kind][theme.isDark ? "dark" : "light"];
}

export interface Box extends Rect {
  kind: string;
  /** Its row in the schedule. */
  span: number;
}

/** Later boxes cover earlier ones. Of the spans of a kind in one pixel, the first stands for all. */
export function boxesOf(
  schedule: Schedule,
  ranks: number[],
  window: Span,
  widthPx: number,
  isShown: (span: number) => boolean,
): Box[] {
  const toPx = (ns: number) => ((ns - window.startNs) / lengthNs(window)) * widthPx;
  const byKind = new Map(Object.keys(KINDS).map((kind): [string, Box[]] => [kind, []]));
  schedule.rank.forEach((rank, span) => {
    const kind = textAt(schedule.kind, span) ?? "other";
    const [fromPx, untilPx] = [0, schedule.durNs[span]].map((ns) =>
      toPx(schedule.startNs[span] + ns),
    );
    const own = byKind.get(kind);
    if (!own || untilPx <= 0 || fromPx >= widthPx || !isShown(span)) return;
    // Thousands of brief calls, each a pixel wide, would hide the passes between them.
    if (untilPx - fromPx < 0.25 && kind !== "send" && kind !== "path") return;
    const rowPx = ranks.indexOf(rank) * ROW_PX;
    const bottomPx = kind === "path" ? rowPx + PATH_PX : rowPx + ROW_PX - GAP_PX;
    const isOverlapped = schedule.isOverlapped[span] === 1;
    const topPx =
      kind === "path" ? rowPx : isOverlapped ? bottomPx - OVERLAPPED_PX : rowPx + PATH_PX;
    const last = own.at(-1);
    const freePx = last?.topPx === topPx ? last.rightPx : 0;
    const rightPx = Math.min(Math.max(untilPx, fromPx + 1), widthPx);
    if (rightPx - freePx < 0.5) return;
    own.push({ kind, span, leftPx: Math.max(fromPx, freePx), rightPx, topPx, bottomPx });
  });
  return [...byKind.values()].flat();
}

export function boxAt(boxes: Box[], xPx: number, yPx: number): Box | undefined {
  return boxes
    .filter((box) => box.kind !== "path" && box.topPx <= yPx && yPx <= box.bottomPx)
    .filter((box) => box.leftPx - 1 <= xPx && xPx <= box.rightPx + 1)
    .at(-1);
}

export function figureOf(boxes: Box[], area: Rect, theme: Theme, labelOf: (box: Box) => string) {
  const shapes = new Shapes();
  const calls = boxes.filter(({ kind }) => ["wait", "collective", "send"].includes(kind));
  for (const box of boxes) {
    const isPass = box.kind === "forward" || box.kind === "backward";
    // A gap shows where one micro-batch ends.
    const rightPx = box.rightPx - (isPass && box.rightPx - box.leftPx > 4 ? 1 : 0);
    shapes.fill({ ...box, rightPx }, colorOf(box.kind, theme));
    if (box.bottomPx - box.topPx <= OVERLAPPED_PX || rightPx - box.leftPx < 50) continue;
    // A label ends where a call covers its span.
    const covers = calls.filter(
      (call) => call !== box && call.topPx === box.topPx && call.rightPx > box.leftPx + 1,
    );
    const roomPx = Math.min(rightPx, ...covers.map((call) => call.leftPx)) - box.leftPx;
    const [full, short] = [labelOf(box), KINDS[box.kind].label];
    const text = [full, short].find((each) => each.length * 6 + 6 < roomPx);
    if (text) shapes.label(box, text, theme.sliceText);
  }
  return shapes.figure(area);
}
