/** The ceilings as lines and labels, and the ranges that hold them and the `framed` points. */

import type { Data, Layout } from "plotly.js";
import { formatFigure } from "../core/chip";
import type { Theme } from "../core/theme";
import { type Ceilings, ceilingLabel, GM, L2 } from "../platform/limit";
import { type Point, usedCeilings } from "./points";

/** Roofs closer than this ratio share a label, because two would overprint. */
const CLOSE_RATIO = 1.5;

interface Roof {
  name: string;
  /** TFLOPS for a flat roof, and TFLOPS per unit of intensity for a sloping one. */
  height: number;
}

function extent(values: number[]): number[] {
  return [Math.min(...values) / 2, Math.max(...values) * 2];
}

export class Roofs {
  readonly intensityRange: number[];
  readonly tflopsRange: number[];
  /** The highest first. */
  private readonly flats: Roof[];
  private readonly slopes: Roof[];
  /** Where the slopes end. */
  private readonly top: number;

  constructor(points: Point[], ceilings: Ceilings, framed: Point[]) {
    const known = (names: string[], scale: number) =>
      [...ceilings]
        .filter(([name]) => names.includes(name))
        .map(([name, value]) => ({ name, height: value * scale }))
        .sort((a, b) => b.height - a.height);
    this.flats = known(usedCeilings(points), 1);
    this.slopes = known([GM, L2], 1e-3);
    const achieved = points.map(({ tflops }) => tflops);
    this.top = this.flats[0]?.height ?? Math.max(...achieved);
    const ridges = this.slopes.map(({ height }) => this.top / height);
    this.intensityRange = extent([...points.map(({ intensity }) => intensity), ...ridges]);
    const lowest = Math.min(...framed.map(({ tflops }) => tflops));
    this.tflopsRange = extent([
      lowest,
      Math.max(...achieved),
      ...this.flats.map(({ height }) => height),
    ]);
  }

  lines(theme: Theme): Data[] {
    const { flats, slopes, top } = this;
    const [left, right] = this.intensityRange;
    const line = (x: number[], y: number[], isDotted = false): Data => ({
      type: "scatter",
      mode: "lines",
      x,
      y,
      line: { color: theme.text, width: 1.2, dash: isDotted ? "dot" : "solid" },
      opacity: 0.65,
      hoverinfo: "skip",
      showlegend: false,
    });
    const startOf = (height: number) => (slopes.length ? height / slopes[0].height : left);
    return [
      ...flats.map(({ height }) => line([startOf(height), right], [height, height])),
      ...slopes.map(({ name, height }) =>
        line([left, top / height], [left * height, top], name === L2),
      ),
    ];
  }

  labels(): Layout["annotations"] {
    const stacks: Roof[][] = [];
    for (const roof of this.flats) {
      const last = stacks.at(-1);
      if (last && last[0].height / roof.height < CLOSE_RATIO) last.push(roof);
      else stacks.push([roof]);
    }
    // In the margin, where no point can lie under them.
    const flatLabels = stacks.map((stack) => ({
      text: stack
        .map(({ name, height }) => `${ceilingLabel(name)} ${formatFigure(height)}`)
        .join("<br>"),
      xref: "paper" as const,
      x: 1,
      y: Math.log10(stack[0].height),
      xanchor: "left" as const,
      align: "left" as const,
    }));
    // Right of the elementwise kernels and below the matmuls, where few points lie.
    const intensity = Math.max(1.5, this.intensityRange[0] * 3);
    const slopeLabels = this.slopes.map(({ name, height }, rank) => {
      const isAbove = rank === 0 && this.slopes.length > 1;
      return {
        text: `${ceilingLabel(name)} ${formatFigure(height * 1000)} GB/s`,
        x: Math.log10(intensity),
        y: Math.log10(intensity * height),
        xanchor: isAbove ? ("right" as const) : ("left" as const),
        yanchor: isAbove ? ("bottom" as const) : ("top" as const),
      };
    });
    return [...flatLabels, ...slopeLabels].map((label) => ({ ...label, showarrow: false }));
  }
}
