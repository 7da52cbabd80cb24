/** The roofline panel: one point per group of like kernels, under the chip's ceilings. */

import { computed, signal } from "@preact/signals-core";
import { html } from "lit-html";
import { reportedBySource } from "../core/answer";
import { mountChart } from "../core/chart";
import { formatPercent } from "../core/chip";
import { plural } from "../core/format";
import { addChild, show } from "../core/lifetime";
import { remember } from "../core/options";
import type { Panel, PanelContext } from "../core/panel";
import { followMetrics } from "../platform/metrics";
import { subject } from "../platform/pipe-list";
import { rooflineFigure } from "./figure";
import type { Point, Roofline } from "./points";
import { ceilingSection, groupSection, uncoveredSection, unplottedSection } from "./side";
import "./roofline.css";

const HINT = "Area is time. Click one to go to its longest kernel.";
/** Of the longest group. Tiny kernels lie so far down that they would squash the rest. */
const TINY_SHARE = 0.02;

export const mountRoofline: Panel = (element, context) => {
  const { store, lifetime } = context;
  const panel = addChild(element, "npl-roofline");
  panel.dataset.npulens = "roofline";
  const message = signal<string | null>("Counting FLOPs…");
  const notice = addChild(panel, "npl-empty");
  show(lifetime, notice, () => {
    notice.hidden = message.value === null;
    return store.source.trouble.value ?? message.value;
  });
  void store.source.ask("roofline", {}).then((roofline) => {
    message.value = roofline.whyEmpty;
    if (!roofline.whyEmpty && !lifetime.aborted) mountLoaded(panel, context, roofline);
  }, reportedBySource);
};

function mountLoaded(panel: HTMLElement, context: PanelContext, roofline: Roofline): void {
  const { store, theme, lifetime } = context;
  const { points } = roofline;
  const { ceilings } = store.chips;
  store.chips.keepLoaded(lifetime);
  const metrics = followMetrics(store, lifetime);
  // The points of the kernels that are selected or were launched by what is, the longest first.
  const marked = computed(() => {
    const groups = (store.selection.value && metrics.value?.groups) ?? [];
    const plotted = groups.filter(({ row }) => row < points.length);
    return new Set(plotted.sort((a, b) => b.durNs - a.durNs).map(({ row }) => row));
  });
  const showsTiny = signal(false);
  remember(context, "roofline", { all: showsTiny });
  const toggleTiny = () => {
    showsTiny.value = !showsTiny.value;
  };
  const isTiny = ({ durNs }: Point) => durNs < points[0].durNs * TINY_SHARE;
  const emphasis = () => ({
    marked: marked.value,
    framed: points.filter(
      (point, row) => showsTiny.value || marked.value.has(row) || !isTiny(point),
    ),
  });

  const page = addChild(panel, "npl-roofline-page");
  const figure = addChild(page, "npl-stage");
  const covered = formatPercent(points.reduce((sum, { timeShare }) => sum + timeShare, 0));
  show(lifetime, addChild(figure, "npl-caption"), () => {
    return html`<b>${plural(points.length, "kernel group")}, covering ${covered} of kernel time.</b>
      <span class="npl-muted">${HINT}</span>
      <button class="npl-link" ?hidden=${!points.some(isTiny)} @click=${toggleTiny}
        >${showsTiny.value ? "Fit the longest" : "Fit all"}</button>`;
  });
  mountChart(
    addChild(figure, ""),
    context,
    () => rooflineFigure(points, ceilings.value, emphasis(), theme.value),
    ({ customdata }) => store.goToSlice(points[Number(customdata)].longest),
  );
  const chosenGroup = () => {
    if (!store.selection.value) return groupSection(store, points[0], "The longest group");
    const [row, ...others] = marked.value;
    if (row === undefined) return unplottedSection(store, metrics.value);
    const among = others.length ? `longest of the ${marked.value.size} groups in` : "group of";
    return groupSection(store, points[row], `The ${among} ${subject(store)}`);
  };
  show(lifetime, addChild(page, "npl-side"), () => {
    return [chosenGroup(), ceilingSection(store, points), uncoveredSection(roofline)];
  });
}
