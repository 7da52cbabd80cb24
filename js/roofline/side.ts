/** What stands beside the chart: the chosen group, the ceilings, and what is not plotted. */

import type { Signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { formatFigure, formatPercent, originOf } from "../core/chip";
import { formatDuration, plural } from "../core/format";
import type { Store } from "../core/store";
import { describePipe } from "../platform/metrics";
import { chipPicker, ruledOutWarning } from "../platform/picker";
import { basisOf } from "../platform/pipe-list";
import {
  type Ceilings,
  ceilingLabel,
  ceilingUnit,
  GM,
  L2,
  type Point,
  type Roofline,
  standing,
  usedCeilings,
} from "./points";

function conclusion(point: Point, ceilings: Ceilings): string {
  const stands = standing(point, ceilings);
  if (!stands) return "Its ceilings are unknown. Pick a chip, or type them in below.";
  const { bound, roofShare } = stands;
  const roof = ceilingLabel(bound === "memory" ? GM : point.ceiling);
  const reach = `Its roof is ${bound} (${roof}), and it reaches ${formatPercent(roofShare)} of it.`;
  if (roofShare <= 1) return reach;
  const cause =
    bound === "memory"
      ? "L2 serves part of its data, or this part's GM is faster than the ceiling."
      : "The chip or the count of FLOPs is wrong.";
  return `${reach} ${cause}`;
}

export function groupSection(store: Store, point: Point, ceilings: Ceilings) {
  const basis = basisOf(store);
  const facts = [
    ["Time", `${point.kernels} × ${formatDuration(point.durNs / point.kernels)}, ${basis}`],
    ["Achieved", `≈${formatFigure(point.tflops)} TFLOPS, ≈${formatFigure(point.gbPerS)} GB/s`],
    ["Intensity", `≈${formatFigure(point.intensity)} FLOPs per byte`],
    ["Assumes", point.assumption],
    [
      "Busiest",
      point.busiestPipe &&
        `${describePipe(point.busiestPipe)}, ${formatPercent(point.pipeShare ?? 0)} ${basis}`,
    ],
  ];
  return html`<section aria-label="Kernel group">
    <h4>${point.opType} <span class="npl-tag">${point.dtype}</span>
      <span class="npl-tag">${formatPercent(point.timeShare)} of kernel time</span></h4>
    <p class="npl-muted">${point.shapes}</p>
    <p><b>${conclusion(point, ceilings)}</b></p>
    <div class="npl-facts">
      ${facts.map(([label, value]) => (value ? html`<span class="npl-muted">${label}</span><span>${value}</span>` : nothing))}
    </div>
  </section>`;
}

export function ceilingSection(
  store: Store,
  points: Point[],
  overrides: Signal<Record<string, number>>,
) {
  const chip = store.chips.chip.value;
  const own = new Map(chip?.ceilings);
  const field = (name: string) => {
    const change = (event: Event) => {
      const input = event.target as HTMLInputElement;
      if (!input.reportValidity()) return;
      const { [name]: _, ...others } = overrides.value;
      overrides.value = input.value ? { ...others, [name]: input.valueAsNumber } : others;
    };
    const figure = own.get(name);
    return html`<label class="npl-ceiling">
      <span>${ceilingLabel(name)}</span>
      <input type="number" min="0.001" step="any" aria-label="${ceilingLabel(name)} ceiling"
        placeholder=${figure ? formatFigure(figure) : "unknown"}
        .value=${live(String(overrides.value[name] ?? ""))} @change=${change} />
      <span class="npl-muted">${ceilingUnit(name)}</span>
    </label>`;
  };
  const clock = chip?.measuredMhz ? `, at the ${basisOf(store)} ${chip.measuredMhz} MHz` : "";
  return html`<section aria-label="Ceilings">
    <h4>Ceilings <span class="npl-tag">estimated</span></h4>
    <p>${chipPicker(store.chips)}</p>
    ${ruledOutWarning(store.chips)}
    ${[...usedCeilings(points), GM, L2].map(field)}
    <p class="npl-muted">
      ${chip ? `From ${originOf(chip)}${clock}. ${chip.memoryRoofNote}` : "No chip is known."}
      Type a figure to replace one.
    </p>
  </section>`;
}

export function uncoveredSection({ uncovered, groupsLeftOut }: Roofline) {
  if (!uncovered.length && !groupsLeftOut) return nothing;
  const names = uncovered.map(({ opType, timeShare }) => `${opType} ${formatPercent(timeShare)}`);
  return html`<section aria-label="Not plotted">
    <h4>Not plotted</h4>
    ${names.length ? html`<p class="npl-muted">Shapes give no count of FLOPs for these, the longest first: ${names.join(", ")}.</p>` : nothing}
    ${groupsLeftOut ? html`<p class="npl-muted">The ${plural(groupsLeftOut, "shortest group")} are only in nl.roofline.</p>` : nothing}
  </section>`;
}
