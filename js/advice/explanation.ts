/** The chosen finding: its remedy, what its saving rests on, and its occurrences. */

import { html, nothing } from "lit-html";
import { formatCount, formatDuration, listName, UNKNOWN } from "../core/format";
import { MODELLED } from "../core/prediction";
import { prose } from "../core/prose";
import type { Finding } from "./findings";
import type { AdviceModel } from "./model";
import { fitTag, snippet } from "./parts";

export function unmodelledReason({ fit }: Finding): string {
  return fit === "does not fit" ? "It does not fit here." : "Its saving cannot be modelled.";
}

export function explanation(model: AdviceModel, finding: Finding) {
  const { title, source, advice, code, fit } = finding;
  return html`<div class="npl-explanation">
    <p class="npl-match-line"><b class="npl-fill">${prose(title)}</b>${fitTag(fit)}</p>
    ${saving(model, finding)}
    ${stepper(model, finding)}
    ${awaited(model, finding)}
    ${advice ? html`<p>${prose(advice)}</p>` : nothing}
    ${snippet(code)}
    ${timeInvolved(finding)}
    ${source ? html`<p class="npl-muted npl-code">${source}</p>` : nothing}
  </div>`;
}

function saving(model: AdviceModel, finding: Finding) {
  if (finding.savingNs === null) return html`<p class="npl-muted">${unmodelledReason(finding)}</p>`;
  return html`<p>Saves <b>${model.savingOf(finding)}</b>${model.perStep} ${MODELLED}</p>
    <p class="npl-muted">Assumes: ${prose(finding.assumption ?? "")}</p>`;
}

function timeInvolved({ timeNs, timeKind, isEstimate }: Finding) {
  if (timeNs === null) return nothing;
  return html`<p class="npl-muted">It involves ${isEstimate ? "an estimated " : ""}${formatDuration(timeNs)}
    of ${timeKind} time in the whole profile.</p>`;
}

function awaited({ store, chosen }: AdviceModel, { occurrences }: Finding) {
  const { awaitedSlice, awaitedName } = occurrences?.[chosen.value.position ?? 0] ?? {};
  if (typeof awaitedSlice !== "number") return nothing;
  return html`<p class="npl-match-line"><span class="npl-number">The wait ended with</span>
    <button class="npl-link npl-clip" title=${awaitedName} @click=${() => store.goToId(awaitedSlice)}
      >${listName(awaitedName ?? "")}</button></p>`;
}

function stepper(model: AdviceModel, finding: Finding) {
  const { row, position } = model.chosen.value;
  const occurrences = finding.occurrences ?? [];
  const count = occurrences.length;
  if (count < 2) return nothing;
  const timeNs = position === null ? null : occurrences[position].timeNs;
  const previous = () => model.choose(row, (position || count) - 1);
  const next = () => model.choose(row, ((position ?? -1) + 1) % count);
  return html`<p class="npl-match-line">
    <button class="npl-button" aria-label="Previous occurrence" @click=${previous}>‹</button>
    <span class="npl-match-position" role="status"
      >${position === null ? UNKNOWN : position + 1} / ${count}</span>
    <button class="npl-button" aria-label="Next occurrence" @click=${next}>›</button>
    <span class="npl-muted npl-clip">
      ${count < finding.count ? `the costliest of ${formatCount(finding.count)}` : "costliest first"}
      ${timeNs === null ? nothing : ` · this one ${formatDuration(timeNs)}`}
    </span>
  </p>`;
}
