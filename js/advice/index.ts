/** The Advice tab: findings by their saving on the left, the chosen one explained on the right. */

import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { latestAnswer, oneAtATime, whileWaiting } from "../core/answer";
import { baseName, formatCount, plural } from "../core/format";
import { show } from "../core/lifetime";
import type { Panel } from "../core/panel";
import { type Prediction, predictedStep } from "../core/prediction";
import { plainProse, prose } from "../core/prose";
import { explanation, unmodelledReason } from "./explanation";
import type { Advice, Finding } from "./findings";
import { type AdviceModel, adviceOf } from "./model";
import "./advice.css";

const NEEDS_KERNEL = "Predicting several findings together needs the notebook.";

export const mountAdvice: Panel = (element, context) => {
  const { store, lifetime } = context;
  const model = adviceOf(context);
  // Under a timeline, the first picture comes first.
  if (element.role !== "tabpanel") model.isWanted.value = true;
  const inTurn = oneAtATime<Prediction>();
  const together = latestAnswer(lifetime, () => {
    const findings = model.ticked.value;
    const canAsk = findings.length && store.source.hasKernel;
    return canAsk ? inTurn(() => store.source.ask("with_ticked", { findings })) : null;
  });
  show(lifetime, element, () => {
    const advice = model.advice.value;
    if (!advice)
      return html`<p class="npl-empty">${whileWaiting(store.source, "Running the advisors…")}</p>`;
    if (!advice.findings.length) {
      return html`<p class="npl-empty">No advisor found anything. ${prose(store.summary.matchNotes.join(" "))}</p>`;
    }
    return html`<div class="npl-advice">
      <div class="npl-advice-list">
        ${findingList(model, advice)}
        <div class="npl-bar npl-together" data-npulens="together">${ticked(model, together.value)}</div>
      </div>
      ${explanation(model, advice.findings[model.chosen.value.row])}
    </div>`;
  });
};

function findingList(model: AdviceModel, advice: Advice) {
  const unlisted = advice.count - advice.findings.length;
  return html`<div class="npl-bar npl-advice-heading">
      ${plural(advice.count, "finding")}, by modelled saving${model.perStep}
    </div>
    <div class="npl-rows">
      ${advice.findings.map((finding, row) => findingRow(model, finding, row))}
      ${unlisted ? html`<p class="npl-muted">nl.advise lists ${plural(unlisted, "more finding")}.</p>` : nothing}
      ${model.store.summary.matchNotes.map((note) => html`<p class="npl-muted">${prose(note)}</p>`)}
    </div>`;
}

function findingRow(model: AdviceModel, finding: Finding, row: number) {
  const { title, source, count, area, assumption, savingNs } = finding;
  const costliest = finding.occurrences?.[0];
  const basis = assumption ? `Assumes: ${assumption}` : unmodelledReason(finding);
  const whyOff = savingNs === null ? basis : model.store.source.hasKernel ? null : NEEDS_KERNEL;
  const where = [count > 1 && `${formatCount(count)}×`, source && baseName(source)].filter(Boolean);
  return html`<div class="npl-finding">
    <input type="checkbox" aria-label="Include: ${plainProse(title)}" title=${whyOff ?? nothing}
      ?disabled=${whyOff !== null} .checked=${live(model.ticked.value.includes(row))}
      @change=${(event: Event) => model.tick(row, (event.target as HTMLInputElement).checked)} />
    <button
      class="npl-row"
      data-npulens=${costliest ? "match" : nothing}
      data-start-ns=${costliest?.startNs ?? nothing}
      data-end-ns=${costliest?.endNs ?? nothing}
      aria-current=${row === model.chosen.value.row}
      @click=${() => model.choose(row, 0)}
    >
      <b class="npl-saving npl-number ${savingNs ? "" : "npl-muted"}">${model.savingOf(finding)}</b>
      <span class="npl-clip" title=${plainProse(title)}
        >${prose(title)} <span class="npl-muted">${where.join(" · ")}</span></span>
      <span class="npl-assumption npl-clip npl-muted" title=${plainProse(basis)}>${plainProse(basis)}</span>
      <span class="npl-tag">${area}</span>
    </button>
  </div>`;
}

function ticked(model: AdviceModel, prediction: Prediction | null) {
  const { store } = model;
  const count = model.ticked.value.length;
  const hint = (text: string) => html`<span class="npl-muted npl-clip">${text}</span>`;
  if (!store.source.hasKernel) return hint(NEEDS_KERNEL);
  if (!count)
    return hint("Savings do not add up. Tick findings to predict the step with all of them.");
  const clear = () => {
    model.ticked.value = [];
  };
  return html`<span class="npl-clip">With ${count} ticked,</span>
    ${prediction ? predictedStep(store, prediction) : hint(whileWaiting(store.source, "replaying…"))}
    <span class="npl-fill"></span>
    <button class="npl-link" @click=${clear}>Clear</button>`;
}
