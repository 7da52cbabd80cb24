/** The control that picks a chip, and the evidence for the inferred one. */

import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { type ChipSummary, shortChipName } from "../core/chip";
import type { ChipChoice } from "../core/chip-choice";
import type { Store } from "../core/store";

export function chipOptions(ids: string[], chosen: string | null) {
  return ids.map(
    (id) =>
      html`<option value=${id} .selected=${live(id === chosen)}>${shortChipName(id)}</option>`,
  );
}

/** Always a question, because no profile names its chip's model. */
function guess({ fitting }: ChipSummary): string {
  const [first, ...others] = fitting.map(shortChipName);
  if (others.length < 2) return `${[first, ...others].join(" or ")}?`;
  return `${first} or ${others.length} others?`;
}

function alternatives({ candidates }: ChipSummary): string {
  return candidates.length ? `Candidates: ${candidates.map(shortChipName).join(", ")}.` : "";
}

export function chipPicker(choice: ChipChoice) {
  const { summary, picked } = choice;
  const isInferred = summary.fitting.length > 0;
  const pick = (event: Event) => {
    picked.value = (event.target as HTMLSelectElement).value || null;
  };
  const why = ["Inferred from:", ...summary.evidence, alternatives(summary)].join("\n");
  return html`<select class="npl-chip-picker" aria-label="Chip" title=${isInferred ? why : "Pick a chip"}
    @change=${pick}>
    <option value="" .selected=${live(picked.value === null)} ?disabled=${!isInferred}
      >${isInferred ? guess(summary) : "Pick a chip"}</option>
    ${chipOptions(choice.ids, picked.value)}
  </select>`;
}

export function headerChip({ chips, summary }: Store) {
  return summary.capture.isAscend || chips.picked.value ? chipPicker(chips) : nothing;
}

export function ruledOutWarning(choice: ChipChoice) {
  if (!choice.chip.value?.isRuledOut) return nothing;
  return html`<p class="npl-warning">The times are from another chip. ${alternatives(choice.summary)}</p>`;
}

export function evidenceList({ summary, picked }: ChipChoice) {
  const shown = picked.value
    ? `You picked ${shortChipName(picked.value)}.`
    : `No profile names the model, so this shows ${shortChipName(summary.fitting[0] ?? "")}.`;
  return html`
    ${summary.evidence.map((fact) => html`<p class="npl-evidence">${fact}</p>`)}
    <p class="npl-muted">${alternatives(summary)} ${shown}</p>
  `;
}

/** Stands in for a panel that has no chip to show. */
export function noChip(choice: ChipChoice, isAscend: boolean) {
  if (choice.id.value) return html`<p class="npl-empty">${choice.delay}</p>`;
  const { evidence } = choice.summary;
  const unclear = evidence.length
    ? `This profile fits no chip that npulens knows: ${evidence.join("; ")}.`
    : "This profile does not show which chip ran it. At Level1 it would give the cores and clock.";
  return html`<div class="npl-empty npl-no-chip">
    <p>${isAscend ? unclear : "No Ascend chip was recorded in this profile."}</p>
    ${chipPicker(choice)}
  </div>`;
}
