/** The pipeline chart: stages down, and one step across. */

import { computed, signal, untracked } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer, whileWaiting } from "../core/answer";
import { mountChart } from "../core/chart";
import { formatCount, formatDuration, formatTime, unitFor } from "../core/format";
import { addChild, show, sizeOf, watch } from "../core/lifetime";
import { remember } from "../core/options";
import type { PanelContext } from "../core/panel";
import { addTip } from "../core/tip";
import { textAt } from "../core/wire";
import { legendItem, listedRanks, select } from "./controls";
import type { Chart, Schedule } from "./data";
import type { Cluster } from "./model";
import { type Box, boxAt, boxesOf, colorOf, figureOf, KINDS, ROW_PX } from "./pipeline-shapes";

const TICK_PX = 90;

class Pipeline {
  /** A rank of the chosen chart, and a place among the steps. Both start as the default. */
  readonly rank = signal<number | null>(null);
  readonly turn = signal<number | null>(null);
  readonly charts;
  readonly chart;
  readonly step;
  readonly schedule;

  constructor(readonly cluster: Cluster) {
    const { host, waits, source } = cluster;
    remember(host, "cluster", { pipeline: this.rank, step: this.turn });
    this.charts = computed(() => waits.value.charts.filter((c) => source.hasKernel || c.isSaved));
    this.chart = computed(() => this.chartOf(this.rank.value) ?? this.charts.value[0]);
    this.step = computed(() => {
      const { steps } = waits.value.diagnosis;
      // Ranks enter the first step at different times.
      return steps[this.turn.value ?? -1] ?? steps[steps.length - 1];
    });
    this.schedule = latestAnswer(host.lifetime, () =>
      source.ask("schedule", { ranks: this.chart.value.ranks, alignOn: waits.value.alignOn }),
    );
    watch(host.lifetime, () => {
      const members = cluster.ranks.value;
      untracked(() => {
        if (this.chart.value.ranks.some((rank) => members.includes(rank))) return;
        this.rank.value = members.find((rank) => this.chartOf(rank)) ?? this.rank.value;
      });
    });
  }

  private chartOf(rank: number | null): Chart | undefined {
    return this.charts.value.find(({ ranks }) => ranks.includes(rank ?? -1));
  }
}

function choosers({ cluster, charts, chart, step, rank, turn }: Pipeline) {
  const { diagnosis, charts: all } = cluster.waits.value;
  const pipelines = charts.value.map((each): [number, string] => [
    each.ranks[0],
    `${listedRanks(each.ranks)}${each === all[0] ? " (critical)" : ""}`,
  ]);
  const steps = diagnosis.steps.map((each, at): [number, string] => [at, `Step ${each.step}`]);
  const set = (state: Pipeline["rank"]) => (value: number) => {
    state.value = value;
  };
  const saved = `${formatCount(pipelines.length)} of ${formatCount(all.length)} pipelines were saved`;
  return html`
    ${pipelines.length < all.length ? html`<span class="npl-muted">${saved}</span>` : nothing}
    ${all.length > 1 ? select("Pipeline", pipelines, chart.value.ranks[0], set(rank)) : nothing}
    ${steps.length > 1 ? select("Step", steps, diagnosis.steps.indexOf(step.value), set(turn)) : nothing}`;
}

function axis(durNs: number, widthPx: number) {
  if (!widthPx || !durNs) return nothing;
  const leastNs = (durNs * TICK_PX) / widthPx;
  const power = 10 ** Math.floor(Math.log10(leastNs));
  const stepNs = power * ([1, 2, 5].find((each) => each * power >= leastNs) ?? 10);
  const count = Math.floor((durNs - leastNs * 0.6) / stepNs) + 1;
  return Array.from({ length: count }, (_, at) => {
    const text = formatTime(at * stepNs, stepNs, unitFor(durNs));
    return html`<span style="left:${(100 * at * stepNs) / durNs}%">${text}</span>`;
  });
}

/** What a click on a span does, if anything. */
function actionOf(cluster: Cluster, schedule: Schedule, span: number) {
  const [collective, rank] = [schedule.collective[span], schedule.rank[span]];
  if (cluster.canChoose(collective)) {
    const run = () => {
      cluster.chosen.value = collective;
    };
    return { hint: "Click to see who waited for whom.", run };
  }
  if (!cluster.canShow([rank])) return null;
  const startNs = schedule.startNs[span];
  const run = () => cluster.show({ startNs, endNs: startNs + schedule.durNs[span] }, [rank], []);
  return { hint: "Click to show it in the timeline.", run };
}

function describe(cluster: Cluster, schedule: Schedule, { kind, span }: Box) {
  const group = textAt(schedule.group, span);
  return html`<b>Rank ${schedule.rank[span]}: ${KINDS[kind].label}, ${formatDuration(schedule.durNs[span])}</b>
    ${group ? html`<p>In group ${group}${schedule.isOverlapped[span] === 1 ? ", mostly beside compute" : ""}</p>` : nothing}
    <p class="npl-muted">${actionOf(cluster, schedule, span)?.hint}</p>`;
}

export function mountPipeline(
  element: HTMLElement,
  tools: HTMLElement,
  cluster: Cluster,
  context: Pick<PanelContext, "theme" | "lifetime">,
): void {
  const { lifetime, theme } = context;
  const pipeline = new Pipeline(cluster);
  const { chart, step, schedule } = pipeline;
  const grid = addChild(element, "npl-pipeline");
  const [corner, ticks, labels, plot, legend] = ["corner", "axis", "rows", "plot", "legend"].map(
    (name) => addChild(grid, `npl-pipeline-${name}`),
  );
  plot.dataset.npulens = "pipeline";
  const size = sizeOf(plot, lifetime);
  const boxes = computed(() => {
    const [spans, { startNs, durNs }] = [schedule.value, step.value];
    if (!spans || !durNs) return [];
    const isShown = (span: number) =>
      Number.isNaN(spans.groupId[span]) || cluster.passesFilter(spans.groupId[span]);
    const window = { startNs, endNs: startNs + durNs };
    return boxesOf(spans, chart.value.ranks, window, size.value.width, isShown);
  });
  const lacksKernels = (rank: number) => cluster.summary.withoutKernels.includes(rank);

  show(lifetime, tools, () => choosers(pipeline));
  show(lifetime, corner, () => (schedule.value ? nothing : whileWaiting(cluster.source)));
  show(lifetime, ticks, () => axis(step.value.durNs, size.value.width));
  show(lifetime, labels, () =>
    chart.value.ranks.map((rank, row) => {
      const { stages } = chart.value;
      return html`<p><b>${stages[row] === stages[row - 1] ? "" : `Stage ${stages[row]}`}</b>
        <span class="npl-muted">rank ${rank}${lacksKernels(rank) ? "*" : ""}</span></p>`;
    }),
  );
  show(lifetime, legend, () => {
    const drawn = new Set(boxes.value.map(({ kind }) => kind));
    const kinds = Object.entries(KINDS).filter(([kind]) => drawn.has(kind));
    return html`${kinds.map(([kind, { label }]) => legendItem(colorOf(kind, theme.value), label))}
      ${chart.value.ranks.some(lacksKernels) ? html`<span>* Its kernels were not recorded.</span>` : nothing}`;
  });
  watch(lifetime, () => {
    plot.style.height = `${chart.value.ranks.length * ROW_PX}px`;
  });
  mountChart(plot, context, () => {
    const spans = schedule.value;
    const area = { leftPx: 0, topPx: 0, rightPx: size.value.width, bottomPx: size.value.height };
    const labelOf = ({ kind, span }: Box) =>
      `${KINDS[kind].label} ${formatDuration(spans?.durNs[span] ?? Number.NaN)}`;
    return spans && figureOf(boxes.value, area, theme.value, labelOf);
  });

  const tip = addTip(element.closest(".npulens") as HTMLElement);
  const under = ({ clientX, clientY }: MouseEvent) => {
    const { left, top } = plot.getBoundingClientRect();
    return boxAt(boxes.value, clientX - left, clientY - top);
  };
  const explain = (event: MouseEvent) => {
    const [box, spans] = [under(event), schedule.value];
    plot.style.cursor = box && spans && actionOf(cluster, spans, box.span) ? "pointer" : "";
    if (box && spans) tip.show(describe(cluster, spans, box), event);
    else tip.hide();
  };
  const choose = (event: MouseEvent) => {
    const box = under(event);
    if (box && schedule.value) actionOf(cluster, schedule.value, box.span)?.run();
  };
  plot.addEventListener("mousemove", explain, { signal: lifetime });
  plot.addEventListener("mouseleave", tip.hide, { signal: lifetime });
  plot.addEventListener("click", choose, { signal: lifetime });
}
