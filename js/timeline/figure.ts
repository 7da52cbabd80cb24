/**
 * A scene as a plotly figure, in pixel coordinates.
 *
 * Plotly's cost grows with the number of shapes, not of points. So each colour is a single
 * outline, like a comb, that runs along each row's baseline and rises over its marks.
 */

import type { Data, Layout } from "plotly.js";
import { shortApi } from "../core/format";
import { literal } from "../core/plot";
import { FONT_FAMILY, sliceColor, type Theme } from "../core/theme";
import { fitLabel, type Measure } from "./labels";
import type { Box } from "./lanes";
import { OVERSCAN_SHARE, type Scene } from "./model";

export const LABEL_SIZE_PX = 11;
const LABEL_PAD_PX = 3;
const NARROWEST_LABEL_PX = 22;
const MOST_LABELS = 400;

class Comb {
  private readonly x: number[] = [];
  private readonly y: number[] = [];

  /** Rows are joined along `spinePx`, so that the joins enclose no area. */
  constructor(private readonly spinePx: number) {}

  add(leftPx: number, rightPx: number, row: Box): void {
    const basePx = row.topPx + row.heightPx;
    const lastBasePx = this.y.at(-1) ?? basePx;
    if (!this.y.length || lastBasePx !== basePx) {
      this.x.push(this.spinePx, this.spinePx);
      this.y.push(lastBasePx, basePx);
    }
    this.x.push(leftPx, leftPx, rightPx, rightPx);
    this.y.push(basePx, row.topPx, row.topPx, basePx);
  }

  trace(fillcolor: string, opacity: number): Data {
    return {
      type: "scatter",
      mode: "none",
      fill: "toself",
      fillcolor,
      opacity,
      line: { simplify: false },
      x: Float32Array.from([...this.x, this.spinePx]),
      y: Float32Array.from([...this.y, this.y[this.y.length - 1]]),
    };
  }
}

interface Label {
  name: string;
  xPx: number;
  yPx: number;
  widthPx: number;
  color: string;
}

export interface Paint {
  theme: Theme;
  apiColor: (api: string) => string;
  measure: Measure;
}

export function figure(scene: Scene, paint: Paint): { data: Data[]; layout: Partial<Layout> } {
  const { scale } = scene;
  const marginPx = Math.round(scale.widthPx * OVERSCAN_SHARE);
  const [tints, fills] = [new Map<string, Comb>(), new Map<string, Comb>()];
  const comb = (combs: Map<string, Comb>, color: string) => {
    if (!combs.has(color)) combs.set(color, new Comb(-marginPx));
    return combs.get(color) as Comb;
  };
  const colors = new Map<string, string>();
  const colorOf = (name: string) => {
    if (!colors.has(name)) colors.set(name, sliceColor(name, paint.theme));
    return colors.get(name) as string;
  };
  const labels: Label[] = [];

  for (const row of scene.rows) {
    const isBand = row.depth < 0;
    const belowPx = row.lane.topPx + row.lane.heightPx - row.topPx;
    for (const mark of row.marks) {
      const [leftPx, rightPx] = scale.extent(mark, marginPx);
      const color = isBand ? paint.apiColor(mark.name) : colorOf(mark.name);
      const gapPx = rightPx - leftPx > 3 ? 1 : 0;
      comb(fills, color).add(leftPx, rightPx - gapPx, row);
      if (isBand) comb(tints, color).add(leftPx, rightPx, { topPx: row.topPx, heightPx: belowPx });

      const xPx = Math.max(leftPx, 0);
      const widthPx = Math.min(rightPx, scale.widthPx) - xPx - 2 * LABEL_PAD_PX;
      if (widthPx < NARROWEST_LABEL_PX || mark.count > 1 || row.lane.isCollapsed) continue;
      labels.push({
        name: isBand ? shortApi(mark.name) : mark.name,
        xPx: xPx + LABEL_PAD_PX,
        yPx: row.topPx + row.heightPx / 2,
        widthPx,
        color: isBand ? "#ffffff" : paint.theme.sliceText,
      });
    }
  }

  const hidden = { visible: false, fixedrange: true };
  return {
    data: [
      ...Array.from(tints, ([color, outline]) => outline.trace(color, 0.13)),
      ...Array.from(fills, ([color, outline]) => outline.trace(color, 1)),
      labelTrace(labels, paint.measure),
    ],
    layout: {
      width: scale.widthPx + 2 * marginPx,
      height: scene.heightPx,
      margin: { l: 0, r: 0, t: 0, b: 0 },
      showlegend: false,
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      xaxis: { ...hidden, range: [-marginPx, scale.widthPx + marginPx] },
      yaxis: { ...hidden, range: [scene.topPx + scene.heightPx, scene.topPx] },
    },
  };
}

function labelTrace(candidates: Label[], measure: Measure): Data {
  const labels = candidates
    .sort((a, b) => b.widthPx - a.widthPx)
    .slice(0, MOST_LABELS)
    .flatMap((label) => {
      const text = fitLabel(label.name, label.widthPx, measure);
      return text ? [{ ...label, text }] : [];
    });
  return {
    type: "scatter",
    mode: "text",
    textposition: "middle right",
    x: labels.map((label) => label.xPx),
    y: labels.map((label) => label.yPx),
    text: labels.map((label) => literal(label.text)),
    textfont: {
      family: FONT_FAMILY,
      size: LABEL_SIZE_PX,
      color: labels.map((label) => label.color),
    },
  };
}
