/** The two drawings: axes merging step by step, and the padded block. */

import { html, nothing, svg } from "lit-html";
import { formatCount } from "../core/format";
import type { AxisGroup, Explanation, Size } from "./data";

const [LABEL_PX, CHIP_PX, STEP_PX, GAP_PX] = [70, 36, 70, 6];
/** The axes share `all` between them, within these limits for one. */
const AXIS_PX = { all: 300, least: 62, most: 130 };
const LETTER_PX = 8;
const DRAWN_ROWS = 5;
const DRAWN_SEGMENTS = 2;
const LONGEST_RUN_UNITS = 5;

export function sizeText(size: Size): string {
  return typeof size === "number" ? formatCount(size) : size;
}

interface Chip extends AxisGroup {
  x: number;
  width: number;
}

/** Each group is as wide as the axes in it, so that it lies under them where it can. */
function placed(groups: AxisGroup[], axisPx: number): Chip[] {
  let x = LABEL_PX;
  return groups.map((group) => {
    const chip = { ...group, x, width: group.axes.length * axisPx - GAP_PX };
    x += chip.width + GAP_PX;
    return chip;
  });
}

export function mergeFigure(explanation: Explanation, toggle: (axis: number) => void) {
  const { sizes, reduce, groups, tile, pattern, first, last } = explanation;
  const neededPx = sizes.map((size) => (sizeText(size).length + 1) * LETTER_PX + GAP_PX);
  const axisPx = Math.min(
    Math.max(AXIS_PX.all / sizes.length, AXIS_PX.least, ...neededPx),
    AXIS_PX.most,
  );
  const axes = sizes.map((size, axis) => ({
    axes: [axis],
    size,
    isReduced: reduce.axes.includes(axis),
  }));
  const side = (size: Size, isReduced: boolean) => ({
    axes: tile.filter((group) => group.isReduced === isReduced).flatMap((group) => group.axes),
    size,
    isReduced,
  });
  const sides = [side(first, pattern === "RA"), side(last, pattern === "AR")].filter(
    ({ axes }) => axes.length,
  );
  const steps: [string, AxisGroup[]][] = [
    ["Axes", axes],
    ["Merged", groups],
  ];
  if (groups.length > 2) steps.push(["Reordered", tile]);
  if (pattern !== "copy") steps.push(["Padded", sides]);
  const rows = steps.map(([, row]) => placed(row, axisPx));

  const ribbons = rows.slice(1).flatMap((row, step) =>
    rows[step].map((upper) => {
      const lower = row.find((chip) => chip.axes.includes(upper.axes[0]));
      if (!lower) return nothing;
      const share = lower.width / lower.axes.length;
      const from = { x: upper.x, width: upper.width, y: step * STEP_PX + CHIP_PX };
      const to = {
        x: lower.x + lower.axes.indexOf(upper.axes[0]) * share,
        width: upper.axes.length * share,
        y: (step + 1) * STEP_PX,
      };
      const bend = (from.y + to.y) / 2;
      const [fromRight, toRight] = [from.x + from.width, to.x + to.width];
      const outline = `M${from.x},${from.y}C${from.x},${bend} ${to.x},${bend} ${to.x},${to.y}H${toRight}C${toRight},${bend} ${fromRight},${bend} ${fromRight},${from.y}z`;
      return svg`<path class="npl-reduce-ribbon" ?data-reduced=${upper.isReduced} d=${outline}></path>`;
    }),
  );
  const chips = rows.map(
    (row, step) => svg`<g transform="translate(0,${step * STEP_PX})">
    <text class="npl-reduce-note" y="22">${steps[step][0]}</text>
    ${row.map((chip) => chipShape(chip, step ? null : () => toggle(chip.axes[0])))}
  </g>`,
  );
  const width = LABEL_PX + sizes.length * axisPx;
  const height = (rows.length - 1) * STEP_PX + CHIP_PX + 4;
  return html`<svg class="npl-reduce-merge" width=${width} viewBox="0 -2 ${width} ${height}">${ribbons}${chips}</svg>`;
}

function chipShape({ x, width, size, axes, isReduced }: Chip, toggle: (() => void) | null) {
  const text = sizeText(size);
  const kind = size === 1 && toggle ? "dropped" : isReduced ? "reduced" : "kept";
  const caption = toggle ? (width > 92 ? `axis ${axes[0]}, ${kind}` : `axis ${axes[0]}`) : kind;
  const room = Math.floor(width / LETTER_PX);
  const onKey = (event: KeyboardEvent) => ["Enter", " "].includes(event.key) && toggle?.();
  return svg`<g class="npl-reduce-chip" transform="translate(${x},0)" ?data-reduced=${isReduced}
      role=${toggle ? "button" : nothing} tabindex=${toggle ? 0 : nothing}
      aria-label=${toggle ? `Axis ${axes[0]}` : nothing} aria-pressed=${toggle ? isReduced : nothing}
      @click=${toggle} @keydown=${onKey}>
    <title>${text}${toggle ? `: click to ${isReduced ? "keep" : "reduce"} this axis` : ""}</title>
    <rect width=${width} height=${CHIP_PX} rx="5"></rect>
    <text class="npl-reduce-size" x=${width / 2} y="16">${text.length > room ? `${text.slice(0, room - 1)}…` : text}</text>
    <text class="npl-reduce-note" x=${width / 2} y="29">${caption}</text>
  </g>`;
}

/** A few rows. In each, every run of the innermost group ends with its last 32 bytes in cells. */
export function blockFigure({ tile, first, last, unit, paddedRow, pattern }: Explanation) {
  const row = tile[tile.length - 1].size;
  const segments =
    last === paddedRow
      ? 1
      : typeof last === "number" && typeof paddedRow === "number"
        ? last / paddedRow
        : Infinity;
  const drawn = Math.min(segments, DRAWN_SEGMENTS);
  const segment = () => {
    if (typeof row !== "number") {
      return html`<span class="npl-reduce-run npl-clip">${row}</span><span class="npl-reduce-run" data-padding>0 to ${unit - 1}</span>`;
    }
    const tail = row % unit || unit;
    const cells = Array.from(
      { length: unit },
      (_, cell) => html`<i ?data-padding=${cell >= tail}></i>`,
    );
    return html`${row > tail ? html`<span class="npl-reduce-run" style="flex-grow:${Math.min(row - tail, LONGEST_RUN_UNITS * unit)}">${formatCount(row - tail)}</span>` : nothing}${cells}`;
  };
  const line = html`<div class="npl-reduce-row">
    ${Array.from({ length: drawn }, () => html`<span class="npl-reduce-segment">${segment()}</span>`)}
    ${segments > drawn ? "…" : nothing}
  </div>`;
  const rows = Math.min(typeof first === "number" ? first : Infinity, DRAWN_ROWS + 1);
  const runs = segments === 1 ? "" : `, in runs of ${sizeText(paddedRow)}`;
  return html`<div class="npl-reduce-block">
    <p>${sizeText(first)} ${first === 1 ? "row" : "rows"} of ${sizeText(last)}${runs}.
      ${pattern === "AR" ? "Each row becomes one value." : "Each column becomes one value."}</p>
    ${Array.from({ length: Math.min(rows, DRAWN_ROWS) }, () => line)}
    ${rows > DRAWN_ROWS ? html`<p class="npl-reduce-more">⋮</p>` : nothing}
    <p class="npl-reduce-key npl-muted"><i></i> data <i data-padding></i> padding</p>
    <p class="npl-muted">${unit} cells are 32 bytes.${typeof row === "number" && row > (LONGEST_RUN_UNITS + 1) * unit ? " Long runs are drawn shorter." : ""}</p>
  </div>`;
}
