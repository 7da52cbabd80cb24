/** Ranks across and steps down: a band for each part of a step, under a row for lateness. */

import { computed } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { mountChart } from "../core/chart";
import { formatDuration, formatShare } from "../core/format";
import { addChild, show, sizeOf } from "../core/lifetime";
import type { PanelContext } from "../core/panel";
import { type Rect, Shapes } from "../core/shapes";
import type { Theme } from "../core/theme";
import { addTip } from "../core/tip";
import type { Part } from "./data";
import type { Cluster } from "./model";

const BANDS: { part: Part; label: string; color: string }[] = [
  { part: "computingNs", label: "Compute", color: "#2f7fd1" },
  { part: "exposedCommunicationNs", label: "Exposed comm", color: "#e08a1e" },
  { part: "freeNs", label: "Free", color: "#8b6fd6" },
];
const LATE_COLOR = "#e0524a";
const [ROW_PX, TALLEST_BAND_PX, BAND_GAP_PX] = [18, 90, 6];
const [RANK_LABEL_PX, VALUE_LABEL_PX, STEP_LABEL_PX] = [34, 60, 13];
const [SHADES, STRONG] = [8, 0.25];

class Grid {
  readonly steps: number[];
  /** None for a job without device work. */
  readonly bands: typeof BANDS;
  readonly rowPx: number;
  readonly bandPx: number;
  readonly columnOf: Map<number, number>;
  readonly rowOf: Map<number, number>;

  constructor(
    readonly cluster: Cluster,
    readonly ranks: number[],
  ) {
    const { cells } = cluster.summary;
    this.steps = [...new Set(cells.step)];
    this.bands = this.steps.length ? BANDS : [];
    this.rowPx = Math.min(ROW_PX, TALLEST_BAND_PX / this.steps.length);
    this.bandPx = this.rowPx * this.steps.length + BAND_GAP_PX;
    this.columnOf = new Map(ranks.map((rank, column) => [rank, column]));
    this.rowOf = new Map(this.steps.map((step, row) => [step, row]));
  }

  get heightPx(): number {
    return this.topPx(this.bands.length);
  }

  topPx(band: number, row = 0): number {
    return ROW_PX + BAND_GAP_PX + band * this.bandPx + row * this.rowPx;
  }

  rect(rank: number, topPx: number, heightPx: number, widthPx: number, isStrong: boolean): Rect {
    const columnPx = widthPx / this.columnOf.size;
    const leftPx = (this.columnOf.get(rank) ?? 0) * columnPx;
    // One late rank among thousands must still show.
    const rightPx = leftPx + Math.max(columnPx - (columnPx > 5 ? 1 : 0), isStrong ? 3 : 0);
    return { leftPx, rightPx, topPx, bottomPx: topPx + heightPx - (heightPx > 5 ? 1 : 0) };
  }
}

function draw(grid: Grid, widthPx: number, theme: Theme) {
  const { cells, strongestNs } = grid.cluster.summary;
  const { ranks } = grid;
  const shapes = new Shapes();
  const paint = (rect: Rect, color: string, strength: number, ns: number) => {
    // Light text needs a darker ground.
    const range = theme.isDark ? 0.55 : 0.75;
    shapes.fill(rect, color, 0.1 + (range * Math.round(strength * SHADES)) / SHADES);
    const fits = widthPx / ranks.length >= VALUE_LABEL_PX && rect.bottomPx - rect.topPx >= 12;
    if (fits) shapes.label(rect, formatDuration(ns), theme.text);
  };
  const { lateness } = grid.cluster.waits.value;
  const latestNs = Math.max(lateness[0].lateNs ?? 0, strongestNs);
  for (const { rank, lateNs } of lateness) {
    if (!grid.columnOf.has(rank)) continue;
    const strength = (lateNs ?? 0) / latestNs;
    const rect = grid.rect(rank, 0, ROW_PX, widthPx, strength > STRONG);
    paint(rect, LATE_COLOR, strength, lateNs ?? Number.NaN);
  }
  BANDS.forEach(({ part, color }, band) => {
    cells.rank.forEach((rank, cell) => {
      if (!grid.columnOf.has(rank)) return;
      const topPx = grid.topPx(band, grid.rowOf.get(cells.step[cell]));
      const strength = cells[`${part}Excess`][cell] / strongestNs;
      const rect = grid.rect(rank, topPx, grid.rowPx, widthPx, strength > STRONG);
      paint(rect, color, strength, cells[part][cell]);
    });
  });
  return shapes.figure({ leftPx: 0, rightPx: widthPx, topPx: 0, bottomPx: grid.heightPx });
}

function stepName(step: number): string {
  return Number.isNaN(step) ? "no step" : `step ${step}`;
}

function rowLabels(grid: Grid) {
  const every = Math.ceil(STEP_LABEL_PX / grid.rowPx);
  const isLabelled = (row: number) => row % every === 0 && row + every <= grid.steps.length;
  return html`<b>Late by</b>
    ${grid.bands.map(
      ({ label }, band) => html`<b style="top:${grid.topPx(band)}px">${label}</b>
        ${grid.steps.map((step, row) =>
          isLabelled(row)
            ? html`<span style="top:${grid.topPx(band, row)}px">${stepName(step)}</span>`
            : nothing,
        )}`,
    )}`;
}

function rankLabels({ ranks, cluster: { stacked } }: Grid, widthPx: number) {
  const every = 2 ** Math.max(Math.ceil(Math.log2((RANK_LABEL_PX * ranks.length) / widthPx)), 0);
  return ranks.map((rank, column) => {
    const style = `left:${(100 * column) / ranks.length}%;width:${100 / ranks.length}%`;
    const isStacked = stacked.value.includes(rank);
    if (column % every && !isStacked) return nothing;
    return html`<span style=${style} ?data-stacked=${isStacked}>${column % every ? "" : rank}</span>`;
  });
}

function describe(grid: Grid, rank: number, yPx: number) {
  const { cluster } = grid;
  const { cells } = cluster.summary;
  const step = grid.steps[Math.floor(((yPx - grid.topPx(0)) % grid.bandPx) / grid.rowPx)];
  const cell = cells.rank.findIndex((each, at) => each === rank && Object.is(cells.step[at], step));
  const late = cluster.waits.value.lateness.find((each) => each.rank === rank);
  const action = cluster.stacked.value.includes(rank) ? "take it out of" : "stack it in";
  const parts = (cell < 0 ? [] : BANDS).map(({ part, label }) => {
    const ns = cells[part][cell];
    return html`<span class="npl-muted">${label}</span>
      <span>${formatDuration(ns)} (${formatShare(ns / cells.durNs[cell])})</span>`;
  });
  return html`<b>Rank ${rank}${cell < 0 ? "" : `, ${stepName(step)}`}</b>
    <div class="npl-facts">
      ${parts}
      <span class="npl-muted">Late in all steps</span>
      <span>${formatDuration(late?.lateNs ?? Number.NaN)}${late?.doing ? `: ${late.doing}` : ""}</span>
    </div>
    <span class="npl-muted">${cluster.obstacle(rank) ?? `Click to ${action} the timeline.`}</span>`;
}

export function mountHeatMap(
  element: HTMLElement,
  _tools: HTMLElement,
  cluster: Cluster,
  context: Pick<PanelContext, "theme" | "lifetime">,
): void {
  const { lifetime, theme } = context;
  const { strongestNs, waits } = cluster.summary;
  const grid = computed(() => new Grid(cluster, cluster.ranks.value));
  show(lifetime, addChild(element, "npl-late-rank"), () => cluster.waits.value.whoIsLate);
  const map = addChild(element, "npl-heat");
  addChild(map, "npl-muted").textContent = "Rank";
  const [axis, labels, plot] = ["ranks", "rows", "plot"].map((name) =>
    addChild(map, `npl-heat-${name}`),
  );
  addChild(map, "npl-heat-legend npl-muted").textContent = grid.value.steps.length
    ? `Colour is the time above the least rank of the ${waits.charts.length ? "stage in that " : ""}step, strongest at ${formatDuration(strongestNs)}.`
    : "No device work was recorded, so steps have no breakdown.";
  plot.dataset.npulens = "heat-map";
  plot.style.height = `${grid.value.heightPx}px`;
  const size = sizeOf(plot, lifetime);
  show(lifetime, labels, () => rowLabels(grid.value));
  show(lifetime, axis, () => rankLabels(grid.value, size.value.width));
  mountChart(plot, context, () => draw(grid.value, size.value.width, theme.value));

  const tip = addTip(element.closest(".npulens") as HTMLElement);
  const under = ({ clientX, clientY }: MouseEvent) => {
    const { ranks } = grid.value;
    const { left, top, width } = plot.getBoundingClientRect();
    const column = Math.floor(((clientX - left) / width) * ranks.length);
    return { rank: ranks[Math.max(0, Math.min(column, ranks.length - 1))], yPx: clientY - top };
  };
  const explain = (event: MouseEvent) => {
    const { rank, yPx } = under(event);
    tip.show(describe(grid.value, rank, yPx), event);
  };
  const choose = (event: MouseEvent) => {
    cluster.toggle(under(event).rank);
    explain(event);
  };
  plot.addEventListener("mousemove", explain, { signal: lifetime });
  plot.addEventListener("mouseleave", tip.hide, { signal: lifetime });
  plot.addEventListener("click", choose, { signal: lifetime });
}
