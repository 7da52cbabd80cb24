/** What limits a group of kernels: one verdict, from its roof and its pipe times together. */

import { html, nothing } from "lit-html";
import { formatPercent } from "../core/chip";
import type { Questions } from "../core/source";
import { describePipe } from "./metrics";

export type Point = Questions["roofline"][1]["points"][number];
/** By the names that `npulens.roofline` takes. */
export type Ceilings = Map<string, number>;
export type Limit = keyof typeof LIMITS;

export const GM = "gm_gb_per_s";
export const L2 = "l2_gb_per_s";

/** A roof or a pipe that is this full limits the kernel. */
const FULL = 0.8;
const PIPE_LIMITS: Record<string, Limit> = {
  aic_mac: "compute",
  aiv_vec: "compute",
  aic_scalar: "scalar",
  aiv_scalar: "scalar",
};
const LIMITS = {
  compute: "Limited by arithmetic.",
  memory: "Limited by memory bandwidth.",
  transfer: "Limited by moving data.",
  scalar: "Limited by scalar work.",
  latency: "No pipe is the limit.",
};

export function ceilingLabel(name: string): string {
  const [unit, dtype] = name.split("_");
  return name.endsWith("_tflops")
    ? `${unit[0].toUpperCase()}${unit.slice(1)} ${dtype}`
    : unit.toUpperCase();
}

export interface Standing {
  bound: "memory" | "compute";
  roofShare: number;
}

/** Null unless both of a point's ceilings are known. */
export function standing(point: Point, ceilings: Ceilings): Standing | null {
  const [peak, gbPerS] = [ceilings.get(point.ceiling), ceilings.get(GM)];
  if (!peak || !gbPerS) return null;
  const memoryRoof = (point.intensity * gbPerS) / 1000;
  return {
    bound: memoryRoof < peak ? "memory" : "compute",
    roofShare: point.tflops / Math.min(memoryRoof, peak),
  };
}

type Busiest = Pick<Point, "busiestPipe" | "pipeShare">;

/** The `limit` column of `analysis/roofline.py`. Null if the evidence does not say. */
export function limitOf({ busiestPipe, pipeShare }: Busiest, roof: Standing | null): Limit | null {
  const byRoof = roof && roof.roofShare >= FULL ? roof.bound : null;
  if (byRoof === "compute" || !busiestPipe) return byRoof;
  if ((pipeShare ?? 0) < FULL) return byRoof ?? "latency";
  // An elementwise kernel's FLOPs are a lower bound, so its pipe may overrule its roof.
  return PIPE_LIMITS[busiestPipe] ?? byRoof ?? "transfer";
}

export function headline(point: Point, ceilings: Ceilings): string {
  const limit = limitOf(point, standing(point, ceilings));
  return limit ? LIMITS[limit] : "Its limit is unknown.";
}

/** How the two kinds of evidence fit together, where they seem not to. */
function reconciled(limit: Limit | null, point: Point, roof: Standing | null): string | null {
  if (!limit) return "It is not known to be near a roof, so only pipe times could tell.";
  if (limit === "latency")
    return `None is busy for ${formatPercent(FULL)} of the time: it is starting up, or its pipes wait for each other.`;
  if (!roof || !point.busiestPipe) return null;
  const isArithmetic = PIPE_LIMITS[point.busiestPipe] === "compute";
  if (limit === roof.bound && roof.roofShare >= FULL) {
    const agrees = limit === "compute" ? isArithmetic : !(point.busiestPipe in PIPE_LIMITS);
    return agrees ? null : "Another pipe is the busiest, but the roof leaves little to gain.";
  }
  if (limit === "compute")
    return "The pipe is full all the same: it does more work than the shapes show.";
  return "Its shapes allow more, but the busiest pipe fills up before it reaches its roof.";
}

function roofText(point: Point, roof: Standing | null): string {
  if (!roof) return "Unknown. Pick a chip, or type its ceilings under Roofline.";
  const { bound, roofShare } = roof;
  const name = ceilingLabel(bound === "memory" ? GM : point.ceiling);
  const reach = `Its roof is ${bound} (${name}), and it reaches ${formatPercent(roofShare)} of it.`;
  if (roofShare <= 1) return reach;
  const cause =
    bound === "memory"
      ? "L2 serves part of its data, or this part's GM is faster than the ceiling."
      : "The chip or the count of FLOPs is wrong.";
  return `${reach} ${cause}`;
}

export function factRows(facts: (string | null)[][]) {
  return facts.map(([label, value]) =>
    value ? html`<span class="npl-muted">${label}</span><span>${value}</span>` : nothing,
  );
}

/** `basis` is "measured", or what to say instead. */
export function limitVerdict(point: Point, ceilings: Ceilings, basis: string) {
  const roof = standing(point, ceilings);
  const limit = limitOf(point, roof);
  const gain = roof ? 1 - roof.roofShare : 0;
  const pipe = point.busiestPipe
    ? `${describePipe(point.busiestPipe)} is the busiest: ${formatPercent(point.pipeShare ?? 0)}, ${basis}.`
    : "Not recorded.";
  return html`<p data-npulens="limit" data-limit=${limit ?? nothing}>
      <b>${headline(point, ceilings)}</b> ${reconciled(limit, point, roof)}</p>
    <div class="npl-facts">${factRows([
      ["Pipes", pipe],
      ["Shapes", roofText(point, roof)],
      ["At best", gain > 0 ? `≈${formatPercent(gain)} less time, at its roof` : null],
    ])}</div>`;
}
