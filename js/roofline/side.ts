/** What stands beside the chart: the chosen group, the ceilings, and what is not plotted. */

import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { whileWaiting } from "../core/answer";
import { formatFigure, formatPercent, originOf } from "../core/chip";
import { formatCount, formatDuration, plural } from "../core/format";
import type { Store } from "../core/store";
import { ceilingLabel, factRows, GM, L2, limitVerdict } from "../platform/limit";
import type { Metrics } from "../platform/metrics";
import { chipPicker, ruledOutWarning } from "../platform/picker";
import { basisOf, busiestText, subject } from "../platform/pipe-list";
import { ceilingUnit, type Point, type Roofline, usedCeilings } from "./points";

/** `role` says why this group is the one on show. */
export function groupSection(store: Store, point: Point, role: string) {
  const basis = basisOf(store);
  const facts = [
    ["Time", `${point.kernels} × ${formatDuration(point.durNs / point.kernels)}, ${basis}`],
    ["Achieved", `≈${formatFigure(point.tflops)} TFLOPS, ≈${formatFigure(point.gbPerS)} GB/s`],
    ["Intensity", `≈${formatFigure(point.intensity)} FLOPs per byte`],
    ["Assumes", point.assumption],
  ];
  return html`<section aria-label="Kernel group">
    <p class="npl-muted">${role}</p>
    <h4>${point.opType} <span class="npl-tag">${point.dtype}</span>
      <span class="npl-tag">${formatPercent(point.timeShare)} of kernel time</span></h4>
    <p class="npl-muted">${point.shapes}</p>
    ${limitVerdict(point, store.chips.ceilings.value, basis)}
    <div class="npl-facts">${factRows(facts)}</div>
  </section>`;
}

function whyUnplotted({ kernels, groups, leftOut }: Metrics): string {
  if (groups.length) return "It is too short for the chart. nl.roofline has its row.";
  if (kernels) return "Its shapes give no count of FLOPs, so it has no roof.";
  const lacked = ` This page lacks the profile's ${formatCount(leftOut)} shortest kernels.`;
  return `It has no kernel.${leftOut ? lacked : ""}`;
}

/** Stands in for `groupSection` while the selection has no point. */
export function unplottedSection(store: Store, metrics: Metrics | null) {
  if (!metrics) return html`<p class="npl-muted">${whileWaiting(store.source)}</p>`;
  return html`<section aria-label="Kernel group">
    <h4>Not on the chart: ${subject(store)}</h4>
    <p>${whyUnplotted(metrics)}</p>
    ${metrics.kernels ? html`<p>${busiestText(store, metrics)}</p>` : nothing}
  </section>`;
}

export function ceilingSection(store: Store, points: Point[]) {
  const [chip, overrides] = [store.chips.chip.value, store.chips.overrides];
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
        .value=${live(name in overrides.value ? String(Number(overrides.value[name].toPrecision(6))) : "")} @change=${change} />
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
