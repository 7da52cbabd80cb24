/** Hardware metrics of the selected kernels. `views/platform/metrics.py` answers. */

import { type ReadonlySignal, signal } from "@preact/signals-core";
import { reportedBySource } from "../core/answer";
import { watch } from "../core/lifetime";
import type { Questions } from "../core/source";
import type { Selection, Store } from "../core/store";
import { listAt } from "../core/wire";
import type { Measure, Metrics, MetricsOfEach } from "./questions.generated";

export type { Measure, Metrics };

/** The kernels that some slices are or launched, those in a span, or all of them. */
type MetricsRequest = Questions["metrics"][0];

const PIPES: Record<string, { label: string; job: string }> = {
  aic_mac: { label: "Cube", job: "matrix arithmetic" },
  aic_mte2: { label: "MTE2", job: "loading from GM or L2" },
  aic_mte1: { label: "MTE1", job: "feeding the cube from L1" },
  aic_fixpipe: { label: "Fixpipe", job: "writing results out of L0C" },
  aic_mte3: { label: "MTE3", job: "storing to GM" },
  aic_scalar: { label: "Scalar", job: "control flow and addresses" },
  aiv_vec: { label: "Vector", job: "vector arithmetic" },
  aiv_mte2: { label: "MTE2", job: "loading from GM or L2" },
  aiv_mte3: { label: "MTE3", job: "storing from UB" },
  aiv_scalar: { label: "Scalar", job: "control flow and addresses" },
};

export const PIPE_NAMES = Object.keys(PIPES);

export function pipeLabel(pipe: string): string {
  return PIPES[pipe].label;
}

export function describePipe(pipe: string): string {
  const side = pipe.startsWith("aic") ? "cube" : "vector";
  const isArithmetic = pipe === "aic_mac" || pipe === "aiv_vec";
  return `${PIPES[pipe].label}${isArithmetic ? "" : ` on the ${side} side`} (${PIPES[pipe].job})`;
}

/** The pipes whose cores ran, in the order of display. */
export function activePipes(metrics: Metrics | null): Measure[] {
  return PIPE_NAMES.flatMap(
    (pipe) => metrics?.measures.filter(({ name, whole }) => name === pipe && whole > 0) ?? [],
  );
}

/** By busy time, so that a short kernel's full pipe does not outweigh a long one's. */
export function busiestPipe(metrics: Metrics | null): Measure | undefined {
  return activePipes(metrics)
    .filter(({ part }) => part > 0)
    .sort((a, b) => b.part - a.part)[0];
}

async function requestFor(selection: Selection | null, store: Store): Promise<MetricsRequest> {
  switch (selection?.kind) {
    case "slice":
      return { slices: [selection.id] };
    case "slices":
      return { slices: selection.ids };
    case "match":
      if (!store.matches.has(selection.index)) await store.matches.loaded;
      return { slices: [...store.matches.at(selection.index).slices] };
    case "range":
      return { startNs: selection.startNs, endNs: selection.endNs };
    default:
      return {};
  }
}

/** Null while the selection's metrics are on their way, so that stale ones are never shown. */
export function followMetrics(store: Store, lifetime: AbortSignal): ReadonlySignal<Metrics | null> {
  const metrics = signal<Metrics | null>(null);
  const load = async (selection: Selection | null) => {
    const answer = await store.source.ask("metrics", await requestFor(selection, store));
    if (store.selection.value === selection) metrics.value = answer;
  };
  watch(lifetime, () => {
    metrics.value = null;
    load(store.selection.value).catch(reportedBySource);
  });
  return metrics;
}

/** What the kernel would answer, for a saved page. */
export function sumSavedMetrics(request: MetricsRequest, each: MetricsOfEach): Metrics {
  const { startNs, durNs, group, owners } = each.columns;
  const selected = new Set(request.slices);
  const weights = durNs.map((ns, row) => {
    if (request.slices) return Number(listAt(owners, row).some((id) => selected.has(id)));
    const from = Math.max(startNs[row], request.startNs ?? -Infinity);
    const insideNs = Math.min(startNs[row] + ns, request.endNs ?? Infinity) - from;
    return insideNs > 0 ? insideNs / ns : 0;
  });
  const sum = (column: Float64Array) =>
    column.reduce((total, value, row) => total + value * weights[row], 0);
  const groups = new Map<number, number>();
  for (const [at, row] of group.entries()) {
    if (row >= 0 && weights[at]) groups.set(row, (groups.get(row) ?? 0) + durNs[at] * weights[at]);
  }
  return {
    groups: Array.from(groups, ([row, durNs]) => ({ row, durNs })).sort((a, b) => a.row - b.row),
    kernels: weights.filter((weight) => weight > 0).length,
    durNs: sum(durNs),
    measures: each.measures.map(({ name, part, whole }) => ({
      name,
      part: sum(part),
      whole: sum(whole),
    })),
    leftOut: each.leftOut,
  };
}
