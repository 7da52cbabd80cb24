/** A step's predicted length, as every panel words it. `views/core/prediction.py` sends it. */

import { html } from "lit-html";
import { formatDuration, formatShare } from "./format";
import { pickedStep } from "./scope";
import type { Store } from "./store";

export type Prediction = Record<"step" | "measuredNs" | "predictedNs", Float64Array>;

/** A smaller change is lost in the rounding of the two lengths. */
const LEAST_SHARE = 0.0005;

export const MODELLED = html`<span class="npl-tag"
  title="Predicted by replaying the recorded step. It is not a measurement.">modelled</span>`;

/** Of the given row, or the picked step, or else the mean of all. */
export function predictedStep(store: Store, prediction: Prediction, row?: number) {
  const { step, measuredNs, predictedNs } = prediction;
  const picked = row ?? step.indexOf(pickedStep(store) ?? Number.NaN);
  const rows = picked < 0 ? [...step.keys()] : [picked];
  const mean = (ns: Float64Array) => rows.reduce((sum, at) => sum + ns[at], 0) / rows.length;
  const [beforeNs, afterNs] = [mean(measuredNs), mean(predictedNs)];
  if (!beforeNs) return html`<span class="npl-muted">no step could be replayed</span>`;
  const number = step[rows[0]];
  const subject =
    rows.length > 1 ? "mean step" : Number.isNaN(number) ? "capture" : `step ${number}`;
  const savedNs = beforeNs - afterNs;
  const figures =
    savedNs / beforeNs < LEAST_SHARE
      ? html`<b>stays at ${formatDuration(beforeNs)}</b>`
      : html`${formatDuration(beforeNs)} → <b>~${formatDuration(afterNs)}</b>, saving
          ${formatDuration(savedNs)} (${formatShare(savedNs / beforeNs)})`;
  return html`<span class="npl-number" data-npulens="prediction">${subject}: ${figures}</span>${MODELLED}`;
}
