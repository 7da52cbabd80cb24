/** The metrics of the selected kernels, in words and bars. */

import { html, nothing } from "lit-html";
import { whileWaiting } from "../core/answer";
import { formatFigure, formatPercent } from "../core/chip";
import { formatCount, formatDuration, plural, shortApi, shortName } from "../core/format";
import type { Store } from "../core/store";
import {
  activePipes,
  busiestPipe,
  describePipe,
  type Measure,
  type Metrics,
  PIPE_NAMES,
  pipeLabel,
} from "./metrics";

const NO_PIPES =
  "Pipe times were not collected. Profile with profiler_level=ProfilerLevel.Level1 and " +
  "aic_metrics=AiCMetrics.PipeUtilization.";

export function basisOf({ summary }: Store): string {
  return summary.capture.isSynthetic ? "modelled" : "measured";
}

export function subject(store: Store): string {
  const selection = store.selection.value;
  const first = shortName(store.focus.value?.selected[0]?.name ?? "the selected slice");
  switch (selection?.kind) {
    case "slice":
      return first;
    case "slices":
      return selection.ids.length === 1 ? first : plural(selection.ids.length, "slice");
    case "match":
      return shortApi(store.matches.at(selection.index)?.api ?? "the match");
    case "range":
      return `a range of ${formatDuration(selection.endNs - selection.startNs)}`;
    default:
      return "the whole profile";
  }
}

/** One sentence: the busiest pipe, or why there is none. */
export function busiestText(store: Store, metrics: Metrics | null): string {
  if (!store.summary.capture.isAscend) return "No Ascend chip was recorded in this profile.";
  if (!metrics) return whileWaiting(store.source, "Adding up pipe times…");
  if (!metrics.measures.some(({ name }) => PIPE_NAMES.includes(name))) return NO_PIPES;
  const busiest = busiestPipe(metrics);
  if (!busiest) {
    return `No ${metrics.kernels ? "time on the AI cores" : "kernels"} in ${subject(store)}.`;
  }
  const share = `${formatPercent(busiest.part / busiest.whole)} ${basisOf(store)}`;
  return `Busiest pipe: ${describePipe(busiest.name)}, ${share}, in ${subject(store)}.`;
}

export function pipeList(store: Store, metrics: Metrics | null) {
  if (!metrics || !store.summary.capture.isAscend) return nothing;
  const pipes = activePipes(metrics);
  const cores = Object.entries({ aic: "Cube side", aiv: "Vector side" }).map(([prefix, title]) => {
    const own = pipes.filter(({ name }) => name.startsWith(prefix));
    if (!own.length) return nothing;
    return html`<p class="npl-muted">${title}, busy share of ${formatDuration(own[0].whole)}</p>
      ${own.map((pipe) => bar(pipe, pipe === busiestPipe(metrics)))}`;
  });
  const others = metrics.measures.filter(({ name }) => !PIPE_NAMES.includes(name));
  return html`<section aria-label="Pipes">
    <h4>Pipes <span class="npl-tag">${basisOf(store)}</span></h4>
    <p>${plural(metrics.kernels, "kernel")}, ${formatDuration(metrics.durNs)}.
      ${store.selection.value ? nothing : html`<span class="npl-muted">Select a kernel, op, match or range.</span>`}</p>
    ${cores}
    <div class="npl-facts">${others.filter(({ whole }) => whole > 0).map(traffic)}</div>
    ${
      metrics.leftOut
        ? html`<p class="npl-warning">This page lacks the profile's ${formatCount(metrics.leftOut)} shortest kernels.</p>`
        : nothing
    }
    ${notCollected(metrics)}
  </section>`;
}

function bar({ name, part, whole }: Measure, isBusiest: boolean) {
  return html`<div class="npl-pipe" data-pipe=${name} aria-current=${isBusiest} title=${describePipe(name)}>
    <span>${pipeLabel(name)}</span>
    <span class="npl-meter"><i style="--npl-heat:${Math.min(part / whole, 1) * 100}%"></i></span>
    <span class="npl-number">${formatPercent(part / whole)}</span>
    <span class="npl-number npl-muted">${formatDuration(part)}</span>
  </div>`;
}

function traffic({ name, part, whole }: Measure) {
  const value = name.endsWith("_rate")
    ? formatPercent(part / whole)
    : `${formatFigure(part / whole)} GB/s`;
  return html`<span class="npl-code npl-clip" title=${name}>${name}</span><span class="npl-number">${value}</span>`;
}

/** A run records one group of metrics. */
const GROUPS: [what: string, option: string, columns: RegExp][] = [
  ["Pipe times", "PipeUtilization", /^ai[cv]_(mac|vec|scalar)$/],
  ["GM, L2 and L1 traffic", "Memory", /main_mem/],
  ["L0 traffic", "MemoryL0", /l0a/],
  ["UB traffic", "MemoryUB", /ub_\w+_bw_/],
  ["L2 hit rate", "L2Cache", /hit_rate/],
];

function notCollected({ measures }: Metrics) {
  const missing = GROUPS.filter(
    ([, , columns]) => !measures.some(({ name }) => columns.test(name)),
  );
  return html`<details class="npl-muted">
    <summary>Not collected: ${plural(missing.length, "metric group")}</summary>
    <p>A run at Level1 or above records one, set by <span class="npl-code">aic_metrics</span>.</p>
    ${missing.map(([what, option]) => html`<p>${what}: <span class="npl-code">AiCMetrics.${option}</span></p>`)}
  </details>`;
}
