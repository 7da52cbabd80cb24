/** The parts of a step as pairs of bars, each with a whisker for the spread between steps. */

import { html, nothing } from "lit-html";
import { type ComparisonSummary, SIDES } from "./data";
import { CHANGE_HEADINGS, changeCells, time } from "./parts";

const PARTS: Record<string, { label: string; isInner?: boolean }> = {
  step: { label: "Step" },
  host_ops: { label: "Host in ops", isInner: true },
  device_step: { label: "Step on the device" },
  computing: { label: "Computing", isInner: true },
  communication: { label: "All communication", isInner: true },
  exposed_communication: { label: "Exposed comm", isInner: true },
  free: { label: "Free", isInner: true },
};

export function breakdownTable(breakdown: ComparisonSummary["breakdown"]) {
  const parts = breakdown.filter(({ beforeNs, afterNs }) => beforeNs || afterNs);
  const reaches = parts.flatMap((part) =>
    SIDES.map((side) => (part[`${side}Ns`] ?? 0) + (part[`${side}SpreadNs`] ?? 0)),
  );
  const percent = (ns: number) => `${(ns / Math.max(...reaches)) * 100}%`;
  const bar = (side: string, ns: number | null, spreadNs: number | null) => {
    if (ns === null) return html`<span></span>`;
    const fromNs = Math.max(ns - (spreadNs ?? 0), 0);
    return html`<span title=${`${time(ns)}${spreadNs === null ? "" : `, standard deviation ${time(spreadNs)}`}`}>
      <i data-side=${side} style="width:${percent(ns)}"></i>
      ${spreadNs ? html`<i class="npl-whisker" style="left:${percent(fromNs)};width:${percent(ns + spreadNs - fromNs)}"></i>` : nothing}
    </span>`;
  };
  return html`<div class="npl-row npl-muted">
      <span>Mean per step</span><span></span>
      <span class="npl-number">Before</span><span class="npl-number">After</span>${CHANGE_HEADINGS}
    </div>
    ${parts.map(
      (part) => html`<div class="npl-row" data-part=${part.part}>
        <span class=${PARTS[part.part].isInner ? "npl-inner-part" : "npl-whole-part"}>${PARTS[part.part].label}</span>
        <span class="npl-pair">${SIDES.map((side) => bar(side, part[`${side}Ns`], part[`${side}SpreadNs`]))}</span>
        <span class="npl-number">${time(part.beforeNs)}</span>
        <span class="npl-number">${time(part.afterNs)}</span>
        ${changeCells(part)}
      </div>`,
    )}`;
}
