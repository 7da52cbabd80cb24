/** Before and after: the change in the step, above tabs that say where it comes from. */

import { signal } from "@preact/signals-core";
import { html } from "lit-html";
import { oneOf } from "../core/checks";
import { plural } from "../core/format";
import { type MountView, mirror } from "../core/host";
import { addChild, show } from "../core/lifetime";
import { addRoot } from "../core/profile-view";
import { mountTabs } from "../core/tabs";
import { notices } from "../explorer/header";
import { saveButton } from "../sharing/save-button";
import { AlignedRuns } from "./alignment";
import { breakdownTable } from "./breakdown";
import { type ComparisonSummary, isNoiseKnown, SIDE_LABELS, SIDES } from "./data";
import { findingsLabel, mountFindingChanges } from "./findings";
import { mountFlameChanges } from "./flame";
import { mountOperatorChanges } from "./operators";
import { savingLine } from "./saving";
import { mountTimelines } from "./timelines";
import "./comparison.css";

export const mountComparison: MountView<ComparisonSummary> = (parent, host) => {
  const { summary, source, bind, lifetime } = host;
  const { root, theme } = addRoot(parent, lifetime);
  root.dataset.npulens = "comparison";
  root.classList.add("npl-comparison");
  root.classList.toggle("npl-noise-unknown", !isNoiseKnown(summary));
  const tab = signal("operators");
  const context = { ...host, theme, tab, runs: new AlignedRuns(host) };

  show(lifetime, addChild(root, "npl-bar npl-header"), () => [
    summary.runs.map(runName),
    html`<span class="npl-fill"></span>`,
    saveButton(source),
  ]);
  show(lifetime, addChild(root, "npl-notices"), () => notices(host));
  show(lifetime, addChild(root, "npl-step-changes"), () => [
    breakdownTable(summary.breakdown),
    savingLine(summary.saving),
  ]);
  const tabs = [
    { id: "operators", label: () => "Operators", mount: mountOperatorChanges },
    { id: "findings", label: () => findingsLabel(summary), mount: mountFindingChanges },
    { id: "flame", label: () => "Flame graph", mount: mountFlameChanges },
    { id: "timelines", label: () => "Timelines", mount: mountTimelines, tall: true },
  ];
  bind("_tab", mirror(tab, oneOf(tabs.map(({ id }) => id))));
  mountTabs(root, tab, tabs, context);
};

function runName({ name, steps }: ComparisonSummary["runs"][number], run: number) {
  return html`<span class="npl-run-name">
    <i class="npl-swatch" data-side=${SIDES[run]}></i>
    <span class="npl-muted">${SIDE_LABELS[SIDES[run]]}</span>
    <b class="npl-clip" title=${name}>${name}</b>
    <span class="npl-tag">${steps[0].step < 0 ? "no steps" : plural(steps.length, "step")}</span>
  </span>`;
}
