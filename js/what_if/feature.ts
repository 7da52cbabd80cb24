/** The line under the timeline that predicts the step with the selection made faster. */

import { computed, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer, oneAtATime, whileWaiting } from "../core/answer";
import { choice } from "../core/controls";
import type { Feature, Part } from "../core/feature";
import { type Prediction, predictedStep } from "../core/prediction";
import { nameOf } from "./subjects";

const SPEEDS = { "twice as fast": 0.5, free: 0 };
const SUBJECTS = { selection: "Selection", highlight: "Highlight" };
const HINT =
  "Select a slice, a match, a range or an operator to ask what it would save if it were faster.";
const NEEDS_KERNEL = "Asking what a faster selection would save needs the notebook.";
const WITH_KERNELS = "A host op changes together with the kernels that it launched.";

/** The mean of all steps would hide what a change in one of them saves. */
function onlyChanged({ measuredNs, predictedNs }: Prediction): number | undefined {
  const changed = [...measuredNs.keys()].filter((row) => measuredNs[row] !== predictedNs[row]);
  return changed.length === 1 ? changed[0] : undefined;
}

const footer: Part = ({ store, lifetime }) => {
  const { source, selection, search } = store;
  // It stays chosen, so that each new selection is predicted at once.
  const scale = signal<number | null>(null);
  const preferred = signal<keyof typeof SUBJECTS>("selection");
  const subject = computed(
    () =>
      (preferred.value === "highlight" && search.query.value) ||
      (selection.value ?? search.query.value),
  );
  const inTurn = oneAtATime<Prediction>();
  const prediction = latestAnswer(lifetime, () => {
    if (!subject.value || scale.value === null) return null;
    const question = { subject: subject.value, scale: scale.value };
    return inTurn(() => source.ask("what_if", question));
  });
  const speedButton = ([label, value]: [string, number]) => {
    const toggle = () => {
      scale.value = scale.value === value ? null : value;
    };
    return html`<button class="npl-button" aria-pressed=${scale.value === value} @click=${toggle}
      >${label}</button>`;
  };
  const hint = (text: string) => html`<span class="npl-muted npl-clip">${text}</span>`;
  const result = () => {
    if (prediction.value)
      return predictedStep(store, prediction.value, onlyChanged(prediction.value));
    return scale.value === null ? nothing : hint(whileWaiting(source, "replaying…"));
  };
  return () => {
    if (!source.hasKernel) return hint(NEEDS_KERNEL);
    if (!subject.value) return hint(HINT);
    const name = nameOf(store, subject.value);
    return html`<span class="npl-number">What if</span>
      <b class="npl-clip" title=${[name, WITH_KERNELS].join("\n")} data-npulens="what-if">${name}</b><span>were</span>
      <span class="npl-choice" role="group" aria-label="What if">${Object.entries(SPEEDS).map(speedButton)}</span>
      ${result()}
      <span class="npl-fill"></span>
      ${selection.value && search.query.value ? choice("What to change", preferred, SUBJECTS) : nothing}`;
  };
};

export const whatIfFeature = { id: "what_if", footer } satisfies Feature;
