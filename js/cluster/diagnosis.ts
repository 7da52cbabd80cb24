/** The verdict, the critical path by who holds it, and the findings. */

import { signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { snippet } from "../advice/parts";
import { formatCount, formatDuration, formatShare } from "../core/format";
import { addChild, show } from "../core/lifetime";
import { remember } from "../core/options";
import { MODELLED } from "../core/prediction";
import { plainProse, prose } from "../core/prose";
import { pathBar } from "../path/cause-bar";
import type { Diagnosis, Finding } from "./data";
import type { Cluster } from "./model";
import { leadSentence } from "./sentences";

const WORK_COLORS = ["#2f7fd1", "#21a08a", "#8b62c9", "#86b8ea", "#8793a5"];
const CALL_COLORS = { transfer: "var(--npl-communication)", absent: "var(--npl-line)" };

export function verdictLine({ verdict, holders, steps }: Diagnosis) {
  const totalNs = holders.reduce((ns, { durNs }) => ns + durNs, 0);
  const workers = holders.filter(({ kind }) => kind === "work");
  const parts = holders.map((holder) => ({
    ...holder,
    share: holder.durNs / totalNs,
    color: holder.kind === "work" ? WORK_COLORS[workers.indexOf(holder)] : CALL_COLORS[holder.kind],
  }));
  const details = parts
    .map((p) => `${p.label}: ${formatDuration(p.durNs / steps.length)} (${formatShare(p.share)})`)
    .join("\n");
  const labelled = parts.map((part) => ({ ...part, label: `${part.label}:` }));
  return html`${leadSentence(verdict)} ${totalNs ? pathBar(labelled, details) : nothing}`;
}

export function mountFindings(root: HTMLElement, cluster: Cluster, lifetime: AbortSignal): void {
  const place = signal(0);
  remember(cluster.host, "cluster", { finding: place });
  show(lifetime, addChild(root, "npl-job-findings"), () => {
    const { findings, findingCount, steps } = cluster.waits.value.diagnosis;
    if (!findings.length)
      return html`<p class="npl-muted">No advisor found anything to change.</p>`;
    const current = findings[place.value] ?? findings[0];
    const saving = ({ savingNs }: Finding) =>
      savingNs
        ? `~${formatDuration(savingNs / steps.length)}`
        : savingNs === 0
          ? "nothing"
          : "unknown";
    const row = (finding: Finding, at: number) => {
      const choose = () => {
        place.value = at;
        cluster.chosen.value = finding.collective ?? cluster.chosen.value;
      };
      return html`<button class="npl-row" aria-current=${finding === current} @click=${choose}>
        <b class="npl-number">${saving(finding)}</b>
        <span class="npl-clip" title=${plainProse(finding.title)}>${prose(finding.title)}</span>
        <span class="npl-clip npl-muted" title=${finding.where}>${finding.where}</span>
      </button>`;
    };
    const unlisted = findingCount - findings.length;
    return html`<div class="npl-stack">
        <div class="npl-row npl-head"><span class="npl-number">${steps[0]?.step === null ? "Saves" : "Saves a step"}</span>
          <span class="npl-clip">Finding (savings do not add up)</span><span>Where</span></div>
        <div class="npl-rows">${findings.map(row)}
          ${unlisted ? html`<p class="npl-left-out">${prose(`\`nl.advise\` lists ${formatCount(unlisted)} more.`)}</p>` : nothing}
        </div>
      </div>
      ${explanation(cluster, current, saving(current))}`;
  });
}

function explanation(cluster: Cluster, finding: Finding, saving: string) {
  const { title, area, advice, code, source, assumption } = finding;
  return html`<div class="npl-job-explanation" data-npulens="job-finding">
    <b>${prose(title)}</b>
    <p class="npl-job-title">
      ${finding.savingNs === null ? "Its saving cannot be modelled." : html`<span>Saves <b>${saving}</b></span>${MODELLED}`}
      <span class="npl-tag">${area}</span><span class="npl-fill"></span>${placeButton(cluster, finding)}</p>
    ${assumption ? html`<p class="npl-muted">Assumes: ${prose(assumption)}</p>` : nothing}
    ${advice ? html`<p>${prose(advice)}</p>` : nothing}
    ${snippet(code)}
    ${source ? html`<p class="npl-muted npl-code">${source}</p>` : nothing}
  </div>`;
}

function placeButton(cluster: Cluster, { rank, startNs, durNs, slices }: Finding) {
  if (rank === null || startNs === null || !cluster.canShow([rank])) return nothing;
  const marks = (slices ?? []).map((slice) => ({ rank, slice }));
  const go = () => cluster.show({ startNs, endNs: startNs + (durNs ?? 1) }, [rank], marks);
  return html`<button class="npl-link" @click=${go}>Go to it on rank ${rank}</button>`;
}
