/** The roofline chart. It is built here, so that a saved page can change its chip and ceilings. */

import type { Data, Layout } from "plotly.js";
import type { Figure } from "../core/chart";
import { formatFigure, formatPercent } from "../core/chip";
import { formatDuration } from "../core/format";
import { literal } from "../core/plot";
import type { Theme } from "../core/theme";
import type { Ceilings } from "../platform/limit";
import type { Point } from "./points";
import { Roofs } from "./roofs";

const KINDS = ["matmul", "attention", "elementwise", "convolution"];
const SYMBOLS = ["circle", "diamond", "square", "hexagon"];
const MARKER_PX = { least: 6, most: 34 };
const ROOF_LABEL_PX = 112;

function hoverText(point: Point): string {
  return [
    `<b>${literal(point.opType)}</b> ${point.dtype ?? ""}`,
    point.shapes,
    `${point.kernels} × ${formatDuration(point.durNs / point.kernels)}, ${formatPercent(point.timeShare)} of kernel time`,
    `≈${formatFigure(point.tflops)} TFLOPS, ≈${formatFigure(point.gbPerS)} GB/s`,
  ].join("<br>");
}

function markers(points: Point[], marked: Set<number>, theme: Theme): Data[] {
  const sizeOf = ({ durNs }: Point) =>
    Math.max(MARKER_PX.least, MARKER_PX.most * Math.sqrt(durNs / points[0].durNs));
  return KINDS.flatMap((kind, slot): Data[] => {
    const rows = [...points.keys()].filter((row) => points[row].kind === kind);
    if (!rows.length) return [];
    const own = rows.map((row) => points[row]);
    const marker = {
      color: theme.series[slot],
      symbol: SYMBOLS[slot],
      size: own.map(sizeOf),
      opacity: rows.map((row) => (marked.has(row) ? 1 : marked.size ? 0.3 : 0.75)),
      line: { color: theme.text, width: rows.map((row) => (marked.has(row) ? 2.5 : 0.5)) },
    };
    return [
      {
        type: "scatter",
        mode: "markers",
        name: kind,
        x: own.map(({ intensity }) => intensity),
        y: own.map(({ tflops }) => tflops),
        customdata: rows,
        text: own.map(hoverText),
        hoverinfo: "text",
        marker,
        cliponaxis: false,
      },
    ];
  });
}

export function rooflineFigure(
  points: Point[],
  ceilings: Ceilings,
  { marked, framed }: { marked: Set<number>; framed: Point[] },
  theme: Theme,
): Figure {
  const roofs = new Roofs(points, ceilings, framed);
  const axis = (text: string, range: number[]): Layout["xaxis"] => ({
    type: "log",
    title: { text },
    range: range.map(Math.log10),
    dtick: 1,
    exponentformat: "none",
  });
  return {
    data: [...roofs.lines(theme), ...markers(points, marked, theme)],
    layout: {
      xaxis: axis("FLOPs per byte, estimated from shapes", roofs.intensityRange),
      yaxis: axis("TFLOPS", roofs.tflopsRange),
      annotations: roofs.labels(),
      margin: { r: ROOF_LABEL_PX },
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant" },
      hovermode: "closest",
      // By default it takes the marker's colour, on which text is hard to read.
      hoverlabel: { align: "left", bgcolor: theme.grid, font: { color: theme.text } },
      // Keeps the user's zoom through a change of selection.
      uirevision: [roofs.intensityRange, roofs.tflopsRange].join(),
    },
  };
}
