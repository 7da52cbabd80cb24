/** The saving that was predicted for the fusions made, beside the one that was measured. */

import { html, nothing } from "lit-html";
import { plural } from "../core/format";
import type { Saving } from "./data";
import { time } from "./parts";

export function savingLine(saving: Saving | null) {
  if (!saving) return nothing;
  const { fusions, predictedNs, measuredNs, noiseNs } = saving;
  const isNoise = measuredNs !== null && noiseNs !== null && Math.abs(measuredNs) <= noiseNs;
  return html`<p class="npl-fusion-saving" data-npulens="fusion-saving">
    <span class="npl-muted">${plural(fusions, "fusion")} made. Saving per step:</span>
    <span title="From a replay of the first run with the fusion findings that are gone. It leaves out the backward pass.">
      predicted <b>${predictedNs === null ? "unknown" : `~${time(predictedNs)}`}</b></span>
    <span title="The change in the whole step, whatever its cause.">
      measured <b>${measured(measuredNs)}</b>
      ${noiseNs === null ? nothing : html`<span class="npl-muted">±${time(noiseNs)}${isNoise ? ", so it may be noise" : ""}</span>`}</span>
  </p>`;
}

function measured(ns: number | null): string {
  if (ns === null) return "unknown";
  return ns < 0 ? `a loss of ${time(-ns)}` : time(ns);
}
