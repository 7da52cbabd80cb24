/** The Advice tab: every advisor's findings on the left, the chosen one explained on the right. */

import { batch, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer, whileWaiting } from "../core/answer";
import { baseName, formatCount, formatDuration, plural, UNKNOWN } from "../core/format";
import { show } from "../core/lifetime";
import type { Panel } from "../core/panel";
import { plainProse, prose } from "../core/prose";
import type { Store } from "../core/store";
import type { Advice, Finding } from "./findings";
import { fitTag, snippet } from "./parts";
import "./advice.css";

/** A finding, and the place among its occurrences that the timeline was last sent to. */
interface Choice {
  finding: Finding;
  position: number | null;
}

type Choose = (finding: Finding, position: number) => void;

export const mountAdvice: Panel = (element, { store, lifetime }) => {
  const { advice: given } = store.summary;
  const advice = given
    ? signal(given)
    : latestAnswer(lifetime, () => store.source.ask("advice", {}));
  const chosen = signal<Choice | null>(null);
  const choose: Choose = (finding, position) =>
    batch(() => {
      const occurrence = finding.occurrences?.at(position);
      chosen.value = { finding, position };
      if (occurrence) store.goToFinding(occurrence, occurrence.slices, occurrence.track);
    });
  show(lifetime, element, () => {
    if (!advice.value)
      return html`<p class="npl-empty">${whileWaiting(store.source, "Running the advisors…")}</p>`;
    const [first] = advice.value.findings;
    if (!first) {
      return html`<p class="npl-empty">No advisor found anything. ${prose(store.summary.matchNotes.join(" "))}</p>`;
    }
    const choice = chosen.value ?? { finding: first, position: null };
    return html`<div class="npl-advice">
      ${findingList(store, advice.value, choice.finding, choose)} ${explanation(choice, choose)}
    </div>`;
  });
};

function timeOf({ timeNs, timeKind, isEstimate }: Finding) {
  if (timeNs === null) return UNKNOWN;
  return html`${formatDuration(timeNs)}
    <span class="npl-muted npl-time-kind">${isEstimate ? "estimate" : timeKind}</span>`;
}

function findingList(store: Store, advice: Advice, current: Finding, choose: Choose) {
  const unlisted = advice.count - advice.findings.length;
  const row = (finding: Finding) => {
    const costliest = finding.occurrences?.[0];
    return html`<button
      class="npl-row"
      data-npulens=${costliest ? "match" : nothing}
      data-start-ns=${costliest?.startNs ?? nothing}
      data-end-ns=${costliest?.endNs ?? nothing}
      aria-current=${finding === current}
      @click=${() => choose(finding, 0)}
    >
      <span class="npl-clip" title=${plainProse(finding.title)}>${prose(finding.title)}</span>
      <span class="npl-clip npl-muted" title=${finding.source ?? nothing}
        >${baseName(finding.source ?? UNKNOWN)}</span>
      <span class="npl-number">${formatCount(finding.count)}×</span>
      <span class="npl-number">${timeOf(finding)}</span>
      <span class="npl-number"
        >${finding.savingNs === null ? UNKNOWN : formatDuration(finding.savingNs)}</span>
    </button>`;
  };
  return html`<div class="npl-advice-list">
    <div class="npl-head">
      <div class="npl-row">
        <span>Finding</span><span>Source</span><span class="npl-number">Count</span>
        <span class="npl-number">Time involved</span>
        <span class="npl-number" title="Predicted, in all steps together">May save</span>
      </div>
    </div>
    <div class="npl-rows">
      ${advice.findings.map(row)}
      ${unlisted ? html`<p class="npl-muted">nl.advise lists ${plural(unlisted, "more finding")}.</p>` : nothing}
      ${store.summary.matchNotes.map((note) => html`<p class="npl-muted">${prose(note)}</p>`)}
    </div>
  </div>`;
}

function explanation(choice: Choice, choose: Choose) {
  const { title, source, advice, code, fit, assumption } = choice.finding;
  return html`<div class="npl-explanation">
    <p class="npl-match-line"><b class="npl-fill">${prose(title)}</b>${fitTag(fit)}</p>
    ${stepper(choice, choose)}
    ${advice ? html`<p>${prose(advice)}</p>` : nothing}
    ${snippet(code)}
    ${assumption ? html`<p class="npl-muted">The saving assumes: ${assumption}</p>` : nothing}
    ${source ? html`<p class="npl-muted npl-code">${source}</p>` : nothing}
  </div>`;
}

function stepper({ finding, position }: Choice, choose: Choose) {
  const occurrences = finding.occurrences ?? [];
  const count = occurrences.length;
  if (count < 2) return nothing;
  const timeNs = position === null ? null : occurrences[position].timeNs;
  const previous = () => choose(finding, (position || count) - 1);
  const next = () => choose(finding, ((position ?? -1) + 1) % count);
  return html`<p class="npl-match-line">
    <button class="npl-button" aria-label="Previous occurrence" @click=${previous}>‹</button>
    <span class="npl-match-position" role="status"
      >${position === null ? UNKNOWN : position + 1} / ${count}</span>
    <button class="npl-button" aria-label="Next occurrence" @click=${next}>›</button>
    <span class="npl-muted">
      ${count < finding.count ? `the costliest of ${formatCount(finding.count)}` : "costliest first"}
      ${timeNs === null ? nothing : ` · this one ${formatDuration(timeNs)}`}
    </span>
  </p>`;
}
