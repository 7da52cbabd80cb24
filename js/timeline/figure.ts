/** A scene as a plotly figure. */

import { shortApi } from "../core/format";
import { type Rect, Shapes } from "../core/shapes";
import { sliceColor, type Theme } from "../core/theme";
import type { Mark } from "./marks";
import type { Scale } from "./scale";
import { OVERSCAN_SHARE, type Scene, type SceneRow } from "./scene";

const TINT = 0.13;
const DIMMED = 0.3;

export interface Paint {
  theme: Theme;
  apiColor: (api: string) => string;
}

export function marginPx(scale: Scale): number {
  return Math.round(scale.widthPx * OVERSCAN_SHARE);
}

export function figure(scene: Scene, { theme, apiColor }: Paint) {
  const { scale } = scene;
  const shapes = new Shapes();
  const colors = new Map<string, string>();
  const colorOf = (name: string) => {
    if (!colors.has(name)) colors.set(name, sliceColor(name, theme));
    return colors.get(name) as string;
  };
  const rectOf = (row: SceneRow, mark: Mark): Rect => {
    const [leftPx, rightPx] = scale.extent(mark, marginPx(scale));
    const gapPx = rightPx - leftPx > 3 && !row.lane.track.counter ? 1 : 0;
    return {
      leftPx,
      rightPx: rightPx - gapPx,
      topPx: row.topPx,
      bottomPx: row.topPx + row.heightPx,
    };
  };
  const inSight = (rect: Rect) => ({
    ...rect,
    leftPx: Math.max(rect.leftPx, 0),
    rightPx: Math.min(rect.rightPx, scale.widthPx),
  });

  for (const row of scene.rows) {
    const { lane, hits } = row;
    const { counter } = lane.track;
    const hitIds = new Set(hits?.map((hit) => hit.id));
    const opacity = hits ? DIMMED : 1;
    for (const mark of row.marks) {
      const rect = rectOf(row, mark);
      if (counter) {
        const share = (mark.weight - counter.low) / (counter.high - counter.low || 1);
        shapes.fill(
          { ...rect, topPx: rect.bottomPx - Math.max(share * row.heightPx, 1) },
          theme.slices[0],
        );
      } else if (lane.isCollapsed) {
        shapes.fill(rect, theme.preview, opacity);
      } else if (row.depth < 0) {
        shapes.fill(rect, apiColor(mark.name), opacity);
        if (!hits)
          shapes.fill({ ...rect, bottomPx: lane.topPx + lane.heightPx }, apiColor(mark.name), TINT);
        if (mark.count === 1)
          shapes.label(inSight(rect), shortApi(mark.name), hits ? theme.dimText : "#fff");
      } else {
        shapes.fill(rect, colorOf(mark.name), opacity);
        const color = !hits ? theme.sliceText : hitIds.has(mark.id) ? theme.hitText : theme.dimText;
        if (mark.count === 1) shapes.label(inSight(rect), mark.name, color);
      }
    }
    for (const hit of hits ?? []) shapes.fill(rectOf(row, hit), theme.hit);
  }
  const [topPx, bottomPx] = [scene.topPx, scene.topPx + scene.heightPx];
  return shapes.figure({
    leftPx: -marginPx(scale),
    rightPx: scale.widthPx + marginPx(scale),
    topPx,
    bottomPx,
  });
}
