/** The header's strip: how the device's time divides, in the step picked or in view, or in all. */

import { html, nothing } from "lit-html";
import { formatDuration, formatShare } from "../core/format";
import { covers, padded } from "../core/span";
import type { Store } from "../core/store";
import type { StepBreakdown } from "./findings";
import "./advice.css";

const PARTS = [
  { key: "computingNs", label: "compute" },
  { key: "exposedCommunicationNs", label: "exposed comm" },
  { key: "freeNs", label: "free" },
] as const;
// Wide enough for the margin that the step picker leaves.
const STEP_MARGIN = 0.05;

function stepsInView({ summary, settledWindow, scope }: Store): StepBreakdown[] {
  const inView = summary.steps.find(({ startNs, durNs }) =>
    scope.value.isStep
      ? startNs === scope.value.startNs
      : covers(padded({ startNs, endNs: startNs + durNs }, STEP_MARGIN), settledWindow.value),
  );
  const own = summary.breakdown.filter(({ step }) => step === inView?.step);
  return own.length ? own : summary.breakdown;
}

export function breakdownStrip(store: Store) {
  const steps = stepsInView(store);
  const sum = (key: Exclude<keyof StepBreakdown, "step">) =>
    steps.reduce((ns, step) => ns + step[key], 0);
  const totalNs = PARTS.reduce((ns, { key }) => ns + sum(key), 0);
  if (!totalNs) return nothing;
  const parts = PARTS.map((part) => ({ ...part, ns: sum(part.key) })).filter(({ ns }) => ns);
  const largestNs = Math.max(...parts.map(({ ns }) => ns));
  const scope = steps.length > 1 ? "All steps" : `Step ${steps[0].step ?? ""}`.trim();
  const details = [
    `${scope}, on the device: ${formatDuration(totalNs)}`,
    `Computing: ${formatDuration(sum("computingNs"))}`,
    `Communication: ${formatDuration(sum("communicationNs"))}`,
    `Exposed, with no computing to hide it: ${formatDuration(sum("exposedCommunicationNs"))}`,
    `Free: ${formatDuration(sum("freeNs"))}`,
  ];
  return html`<span class="npl-breakdown" data-npulens="breakdown" title=${details.join("\n")}>
    <span>${store.summary.breakdown.length > 1 ? `${scope} on the device` : "On the device"}:</span>
    ${parts.map(
      ({ ns, label }) => html`<span class=${ns === largestNs ? "npl-largest" : "npl-muted"}
        >${label} ${formatShare(ns / totalNs)}</span>`,
    )}
  </span>`;
}
