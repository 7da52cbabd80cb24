/** The arrows of the diagram. */

import { nothing, svg } from "lit-html";
import type { Point, Wire } from "./floor-plan";

const CORNER = 8;

function toward([x, y]: Point, [toX, toY]: Point, distance: number): Point {
  const share = distance / Math.hypot(toX - x, toY - y);
  return [x + (toX - x) * share, y + (toY - y) * share];
}

function rounded(points: Point[]): string {
  const corners = points.slice(1, -1).map((corner, index) => {
    const [before, after] = [points[index], points[index + 2]];
    const gaps = [before, after].map(([x, y]) => Math.hypot(x - corner[0], y - corner[1]) / 2);
    const radius = Math.min(CORNER, ...gaps);
    return `L${toward(corner, before, radius)}Q${corner} ${toward(corner, after, radius)}`;
  });
  return `M${points[0]}${corners.join("")}L${points.at(-1)}`;
}

/** The head is a shape of its own: a marker needs an id, which two widgets would share. */
export function arrow({ points }: Wire, width: number) {
  const [before, tip] = points.slice(-2);
  const neck = toward(tip, before, 5 + width * 1.2);
  const [acrossX, acrossY] = [(tip[1] - neck[1]) * 0.6, (neck[0] - tip[0]) * 0.6];
  const barbs = [1, -1].map((side) => [neck[0] + side * acrossX, neck[1] + side * acrossY]);
  return svg`<path class="npl-line" d=${rounded([...points.slice(0, -1), neck])} stroke-width=${width} />
    <path class="npl-arrowhead" d="M${tip}L${barbs.join("L")}z" />`;
}

export function wireLabel({ label }: Wire, pipe: string, rate: string | null) {
  if (!label) return nothing;
  const [x, y] = label.at;
  switch (label.place) {
    case "around":
      return svg`<text x=${x} y=${y - 5}>${pipe}</text>
        <text class="npl-rate" x=${x} y=${y + 13}>${rate}</text>`;
    case "above":
      return svg`<text x=${x} y=${y - 5}>${pipe}<tspan class="npl-rate" dx="5">${rate}</tspan></text>`;
    case "beside":
      return svg`<g text-anchor="start"><text x=${x + 6} y=${y}>${pipe}</text>
        <text class="npl-rate" x=${x + 6} y=${y + 12}>${rate}</text></g>`;
  }
}
