/** Allocated and reserved memory, with the chosen moment and the timeline's window. */

import type { Data, Shape } from "plotly.js";
import type { Figure } from "../core/chart";
import { byteUnitFor, unitFor } from "../core/format";
import { covers, type Span } from "../core/span";
import type { DeviceMemory, Moment, Series } from "./usage";

export function figure(
  memory: DeviceMemory,
  scope: Span,
  moment: Moment | null,
  window: Span,
  ink: string,
): Figure {
  const time = unitFor(scope.endNs);
  const size = byteUnitFor(memory.allocated.value.reduce((a, b) => Math.max(a, b), 0));
  const line = (name: string, { timeNs, value }: Series): Data => ({
    type: "scatter",
    mode: "lines",
    name,
    // The last level holds to the end of the chart.
    x: [...timeNs, Math.max(timeNs.at(-1) ?? 0, scope.endNs)].map((ns) => ns / time.ns),
    y: [...value, ...value.slice(-1)].map((bytes) => bytes / size.bytes),
    line: { shape: "hv", width: 1.5 },
    fill: name === "allocated" ? "tozeroy" : "none",
    hovertemplate: `%{y:.4~r} ${size.name} %{fullData.name}<extra></extra>`,
  });
  const upright = (fromNs: number, toNs: number) =>
    ({ x0: fromNs / time.ns, x1: toNs / time.ns, yref: "paper", y0: 0, y1: 1 }) as const;
  const shapes: Partial<Shape>[] = [];
  if (moment) {
    shapes.push({
      type: "line",
      ...upright(moment.timeNs, moment.timeNs),
      line: { color: ink, width: 1, dash: "dot" },
    });
  }
  if (!covers(window, { ...scope, endNs: scope.endNs - 1 })) {
    shapes.push({
      type: "rect",
      ...upright(window.startNs, window.endNs),
      fillcolor: ink,
      opacity: 0.15,
      line: { color: ink, width: 1 },
    });
  }
  return {
    data: [line("allocated", memory.allocated), line("reserved", memory.reserved)],
    layout: {
      shapes,
      hovermode: "x",
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      xaxis: {
        range: [scope.startNs / time.ns, scope.endNs / time.ns],
        ticksuffix: ` ${time.name}`,
        fixedrange: true,
      },
      yaxis: { rangemode: "tozero", ticksuffix: ` ${size.name}`, fixedrange: true },
    },
  };
}
