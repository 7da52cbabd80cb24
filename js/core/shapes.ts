/**
 * Thousands of labelled rectangles as a few plotly traces, in pixel coordinates.
 *
 * Plotly's cost grows with the number of shapes, not of points. So each colour is a single
 * outline, like a comb, that runs along each row's baseline and rises over its rectangles.
 */

import type { Data, Layout } from "plotly.js";
import { fitLabel, type Measure, measurer } from "./labels";
import { literal } from "./plot";
import { FONT_FAMILY } from "./theme";

const LABEL_SIZE_PX = 11;
const LABEL_PAD_PX = 3;
const NARROWEST_LABEL_PX = 20;
const MOST_LABELS = 300;
/** Rows are joined along a line left of everything, so that the joins enclose no area. */
const SPINE_PX = -10_000;

export interface Rect {
  leftPx: number;
  rightPx: number;
  topPx: number;
  bottomPx: number;
}

class Comb {
  private readonly x: number[] = [];
  private readonly y: number[] = [];

  add({ leftPx, rightPx, topPx, bottomPx }: Rect): void {
    const lastBottomPx = this.y.at(-1);
    if (lastBottomPx !== bottomPx) {
      this.x.push(SPINE_PX, SPINE_PX);
      this.y.push(lastBottomPx ?? bottomPx, bottomPx);
    }
    this.x.push(leftPx, leftPx, rightPx, rightPx);
    this.y.push(bottomPx, topPx, topPx, bottomPx);
  }

  trace(fillcolor: string, opacity: number): Data {
    return {
      type: "scatter",
      mode: "none",
      fill: "toself",
      fillcolor,
      opacity,
      line: { simplify: false },
      x: Float32Array.from([...this.x, SPINE_PX]),
      y: Float32Array.from([...this.y, this.y[this.y.length - 1]]),
    };
  }
}

let measure: Measure | undefined;

export class Shapes {
  /** By opacity, then colour. Fainter layers are drawn first. */
  private readonly layers = new Map<number, Map<string, Comb>>();
  private readonly labels: { name: string; rect: Rect; color: string }[] = [];

  fill(rect: Rect, color: string, opacity = 1): void {
    const layer = this.layers.get(opacity) ?? new Map<string, Comb>();
    const comb = layer.get(color) ?? new Comb();
    this.layers.set(opacity, layer.set(color, comb));
    comb.add(rect);
  }

  label(rect: Rect, name: string, color: string): void {
    if (roomIn(rect) >= NARROWEST_LABEL_PX) this.labels.push({ name, rect, color });
  }

  figure(area: Rect): { data: Data[]; layout: Partial<Layout> } {
    const fills = [...this.layers]
      .sort(([a], [b]) => a - b)
      .flatMap(([opacity, layer]) =>
        Array.from(layer, ([color, comb]) => comb.trace(color, opacity)),
      );
    const hidden = { visible: false, fixedrange: true };
    return {
      data: [...fills, this.labelTrace()],
      layout: {
        width: area.rightPx - area.leftPx,
        height: Math.max(area.bottomPx - area.topPx, 10),
        margin: { l: 0, r: 0, t: 0, b: 0 },
        showlegend: false,
        paper_bgcolor: "transparent",
        plot_bgcolor: "transparent",
        xaxis: { ...hidden, range: [area.leftPx, area.rightPx] },
        yaxis: { ...hidden, range: [area.bottomPx, area.topPx] },
      },
    };
  }

  private labelTrace(): Data {
    const widthOf = measure ?? measurer(`${LABEL_SIZE_PX}px ${FONT_FAMILY}`);
    measure = widthOf;
    const labels = this.labels
      .sort((a, b) => roomIn(b.rect) - roomIn(a.rect))
      .slice(0, MOST_LABELS)
      .flatMap((label) => {
        const text = fitLabel(label.name, roomIn(label.rect), widthOf);
        return text ? [{ ...label, text }] : [];
      });
    return {
      type: "scatter",
      mode: "text",
      textposition: "middle right",
      x: labels.map(({ rect }) => rect.leftPx + LABEL_PAD_PX),
      y: labels.map(({ rect }) => (rect.topPx + rect.bottomPx) / 2),
      text: labels.map(({ text }) => literal(text)),
      textfont: {
        family: FONT_FAMILY,
        size: LABEL_SIZE_PX,
        color: labels.map(({ color }) => color),
      },
    };
  }
}

function roomIn(rect: Rect): number {
  return rect.rightPx - rect.leftPx - 2 * LABEL_PAD_PX;
}
