/** Two runs of a job. `views/cluster/comparison.py` sends all of it at once. */

import { html, nothing } from "lit-html";
import { formatCount, formatDuration, UNKNOWN } from "../core/format";
import type { MountView } from "../core/host";
import { addChild, show } from "../core/lifetime";
import { addRoot } from "../core/profile-view";
import { plainProse, prose } from "../core/prose";
import { SYNTHETIC } from "../explorer/header";
import { saveButton } from "../sharing/save-button";
import { leadSentence, warningList } from "./sentences";
import "./comparison.css";

type Row = Record<"beforeNs" | "afterNs" | "changeNs" | "noiseNs", number | null> & {
  label: string;
  verdict: string | null;
};

interface FindingChange {
  title: string;
  status: string;
  beforeSavingNs: number | null;
  afterSavingNs: number | null;
}

interface JobChanges {
  runs: { name: string; verdict: string }[];
  isSynthetic: boolean;
  verdict: string;
  warnings: string[];
  tables: { heading: string; rows: Row[] }[];
  findingCount: number;
  findings: FindingChange[];
}

const time = (ns: number | null, sign = "") =>
  html`<span class="npl-number">${ns === null ? UNKNOWN : sign + formatDuration(Math.abs(ns))}</span>`;
const numbers = (...headings: string[]) =>
  headings.map((text) => html`<span class="npl-number">${text}</span>`);
const tag = (verdict: string | null) =>
  html`<span class="npl-number" data-outcome=${verdict ?? nothing}>${verdict ?? UNKNOWN}</span>`;

function changeRow(row: Row, longestNs: number) {
  const width = (ns: number | null) => `width:${(100 * (ns ?? 0)) / longestNs}%`;
  const sign = ["−", "", "+"][Math.sign(row.changeNs ?? 0) + 1];
  return html`<div class="npl-row">
    <span class="npl-clip" title=${row.label}>${row.label}</span>
    <span class="npl-job-bars"><i style=${width(row.beforeNs)}></i><i style=${width(row.afterNs)}></i></span>
    ${time(row.beforeNs)}${time(row.afterNs)}${time(row.changeNs, sign)}${time(row.noiseNs, "±")}
    ${tag(row.verdict)}
  </div>`;
}

function findingList({ findings, findingCount }: JobChanges) {
  if (!findings.length) return nothing;
  const unlisted = findingCount - findings.length;
  return html`<div class="npl-finding-changes">
    <div class="npl-row npl-head"><span>Findings, with their predicted saving per step</span>
      ${numbers("Before", "After", "Status")}</div>
    <div class="npl-rows">
      ${findings.map(
        (each) => html`<div class="npl-row">
          <span class="npl-clip" title=${plainProse(each.title)}>${prose(each.title)}</span>
          ${time(each.beforeSavingNs, "~")}${time(each.afterSavingNs, "~")}${tag(each.status)}</div>`,
      )}
      ${unlisted ? html`<p class="npl-left-out">${formatCount(unlisted)} more are in the findings frame.</p>` : nothing}
    </div>
  </div>`;
}

export const mountJobComparison: MountView<JobChanges> = (
  parent,
  { summary, source, lifetime },
) => {
  const { runs, tables } = summary;
  const { root } = addRoot(parent, lifetime);
  root.dataset.npulens = "job-comparison";
  const times = tables.flatMap(({ rows }) => rows.flatMap((row) => [row.beforeNs, row.afterNs]));
  const longestNs = Math.max(...times.map((ns) => ns ?? 0), 1);
  show(
    lifetime,
    addChild(root, "npl-bar npl-header"),
    () => html`<b class="npl-clip">${runs[0].name} vs ${runs[1].name}</b>
      ${summary.isSynthetic ? SYNTHETIC : nothing}<span class="npl-fill"></span>${saveButton(source)}`,
  );
  show(
    lifetime,
    addChild(root, "npl-job-changes"),
    () => html`<div class="npl-job-verdict">${leadSentence(summary.verdict)}</div>
      <div class="npl-job-notices">${warningList(summary.warnings, source)}</div>
      <div class="npl-facts">
        ${runs.map(
          ({ verdict }, side) =>
            html`<b><i class="npl-swatch" data-run=${side}></i> ${side ? "After" : "Before"}</b><span>${verdict}</span>`,
        )}
      </div>
      ${tables.map(
        ({
          heading,
          rows,
        }) => html`<div class="npl-row npl-head"><span>${heading}</span><span></span>
            ${numbers("Before", "After", "Change", "Noise", "Verdict")}</div>
          <div class="npl-rows">${rows.map((row) => changeRow(row, longestNs))}</div>`,
      )}
      ${findingList(summary)}`,
  );
};
