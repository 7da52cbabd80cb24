/** The advice that went away, appeared or stayed. */

import { html, nothing } from "lit-html";
import { formatCount } from "../core/format";
import { addChild, show } from "../core/lifetime";
import { plainProse, prose } from "../core/prose";
import { mountVirtualList } from "../core/virtual-list";
import type { ComparisonPanel } from "./context";
import { type ComparisonSummary, SIDES } from "./data";
import { counts, time, verdictTag } from "./parts";

export function findingsLabel({ findings }: ComparisonSummary): string {
  const tallies = ["gone", "new"].flatMap((wanted) => {
    const count = findings.filter(({ status }) => status === wanted).length;
    return count ? [`${formatCount(count)} ${wanted}`] : [];
  });
  return tallies.length ? `Findings (${tallies.join(", ")})` : "Findings";
}

export const mountFindingChanges: ComparisonPanel = (element, { summary, runs, tab, lifetime }) => {
  const { findings, findingCount } = summary;
  const panel = addChild(element, "npl-stack npl-finding-changes");
  show(
    lifetime,
    addChild(panel, "npl-head"),
    () => html`<div class="npl-row"><span></span>
      <span>Finding${findings.length < findingCount ? `, the first ${findings.length} of ${formatCount(findingCount)}` : ""}</span>
      <span class="npl-number">Per step</span><span class="npl-number">Before</span>
      <span class="npl-number">After</span><span>Time involved</span></div>`,
  );
  mountVirtualList(addChild(panel, "npl-rows"), lifetime, {
    count: () => findings.length,
    empty: () => "The advisors found nothing in either run.",
    row(index) {
      const finding = findings[index];
      const place = finding.after ?? finding.before;
      const visit = () => {
        tab.value = "timelines";
        if (place) void runs.goTo(SIDES.indexOf(finding.after ? "after" : "before"), place);
      };
      return html`<button class="npl-row" title=${plainProse(finding.title)} ?disabled=${!place} @click=${visit}
        data-npulens=${place ? "match" : nothing} data-start-ns=${place?.startNs ?? nothing}
        data-end-ns=${place?.endNs ?? nothing}>
        ${verdictTag(finding.status)}
        <span class="npl-clip">${prose(finding.title)}</span>
        <span class="npl-number npl-muted">${counts(finding.beforeCount, finding.afterCount)}</span>
        <span class="npl-number">${time(finding.beforeNs)}</span>
        <span class="npl-number">${time(finding.afterNs)}</span>
        <span class="npl-muted">${finding.timeKind}${finding.isEstimate ? ", estimate" : ""}</span>
      </button>`;
    },
  });
};
