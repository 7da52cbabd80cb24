/** The roofline chart. It is built here, so that a saved page can change its chip and ceilings. */

import type { Data, Layout } from "plotly.js";
import type { Figure } from "../core/chart";
import { formatDuration } from "../core/format";
import { literal } from "../core/plot";
import type { Theme } from "../core/theme";
import { formatFigure, formatShare } from "../platform/chip";
import {
  type Ceilings,
  ceilingLabel,
  ceilingUnit,
  GM,
  L2,
  type Point,
  usedCeilings,
} from "./points";

const KINDS = ["matmul", "attention", "elementwise", "convolution"];
const SYMBOLS = ["circle", "diamond", "square", "hexagon"];
const MARKER_PX = { least: 6, most: 34 };
/** Roofs closer than this ratio share a label, which two would overprint. */
const CLOSE_RATIO = 1.35;

function extent(values: number[], below: number, above: number): [number, number] {
  return [Math.min(...values) / below, Math.max(...values) * above];
}

function hoverText(point: Point): string {
  return [
    `<b>${literal(point.opType)}</b> ${point.dtype ?? ""}`,
    point.shapes,
    `${point.kernels} × ${formatDuration(point.durNs / point.kernels)}, ${formatShare(point.timeShare)} of kernel time`,
    `${formatFigure(point.tflops)} TFLOPS, ${formatFigure(point.gbPerS)} GB/s`,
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
      },
    ];
  });
}

export function rooflineFigure(
  points: Point[],
  ceilings: Ceilings,
  marked: Set<number>,
  theme: Theme,
): Figure {
  const known = (names: string[]) =>
    names.flatMap((name) =>
      ceilings.has(name) ? [{ name, value: Number(ceilings.get(name)) }] : [],
    );
  const flats = known(usedCeilings(points)).sort((a, b) => b.value - a.value);
  const slopes = known([L2, GM]).map((roof) => ({ ...roof, perByte: roof.value / 1000 }));
  const top = flats[0]?.value ?? Math.max(...points.map(({ tflops }) => tflops));
  const ridges = slopes.map(({ perByte }) => top / perByte);
  const [left, right] = extent([...points.map(({ intensity }) => intensity), ...ridges], 2, 4);
  const [low, high] = extent(
    [...points.map(({ tflops }) => tflops), ...flats.map(({ value }) => value)],
    2,
    2.5,
  );
  const steepest = Math.max(0, ...slopes.map(({ perByte }) => perByte));

  const line = (x: number[], y: number[], dash: "solid" | "dot"): Data => ({
    type: "scatter",
    mode: "lines",
    x,
    y,
    line: { color: theme.text, width: 1.2, dash },
    opacity: 0.65,
    hoverinfo: "skip",
    showlegend: false,
  });
  const roofs = [
    ...flats.map(({ value }) =>
      line([steepest ? value / steepest : left, right], [value, value], "solid"),
    ),
    ...slopes.map(({ name, perByte }) =>
      line([left, top / perByte], [left * perByte, top], name === GM ? "solid" : "dot"),
    ),
  ];

  const caption = ({ name, value }: { name: string; value: number }) =>
    `${ceilingLabel(name)} ${formatFigure(value)} ${ceilingUnit(name)}`;
  const note = (
    text: string,
    x: number,
    y: number,
    xanchor: "left" | "right",
    yanchor: "top" | "bottom",
  ) => ({ text, x: Math.log10(x), y: Math.log10(y), xanchor, yanchor, showarrow: false }) as const;
  const stacks: (typeof flats)[] = [];
  for (const roof of flats) {
    const last = stacks.at(-1);
    if (last && last[0].value / roof.value < CLOSE_RATIO) last.push(roof);
    else stacks.push([roof]);
  }
  const annotations = [
    ...stacks.map((stack) =>
      note(stack.map(caption).join(" · "), right, stack[0].value, "right", "bottom"),
    ),
    ...slopes.map((roof) => {
      // Between the elementwise kernels and the lowest flat roof, where few points lie.
      const y = Math.sqrt(Math.max(low, left * steepest) * (flats.at(-1)?.value ?? top)) * 1.5;
      return roof.name === GM
        ? note(caption(roof), y / roof.perByte, y, "left", "top")
        : note(caption(roof), y / roof.perByte, y, "right", "bottom");
    }),
  ];

  const axis = (text: string, range: number[]): Layout["xaxis"] => ({
    type: "log",
    title: { text },
    range: range.map(Math.log10),
    dtick: 1,
    exponentformat: "none",
  });
  return {
    data: [...roofs, ...markers(points, marked, theme)],
    layout: {
      xaxis: axis("FLOPs per byte, estimated from shapes", [left, right]),
      yaxis: axis("TFLOPS", [Math.max(low, high / 1e6), high]),
      annotations,
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant" },
      hovermode: "closest",
      hoverlabel: { align: "left" },
      uirevision: [left, right, low, high].join(),
    },
  };
}
