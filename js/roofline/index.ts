/** The roofline panel: one point per group of like kernels, under the chip's ceilings. */

import { computed, signal } from "@preact/signals-core";
import { html } from "lit-html";
import { reportedBySource } from "../core/answer";
import { mountChart } from "../core/chart";
import { isNumber, recordOf } from "../core/checks";
import { formatPercent } from "../core/chip";
import { plural } from "../core/format";
import { mirror } from "../core/host";
import { addChild, show } from "../core/lifetime";
import { remember } from "../core/options";
import type { Panel, PanelContext } from "../core/panel";
import type { Store } from "../core/store";
import { listAt } from "../core/wire";
import { rooflineFigure } from "./figure";
import type { Point, Roofline } from "./points";
import { ceilingSection, groupSection, uncoveredSection } from "./side";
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

/** The rows of the points whose kernels are selected, or were launched by what is. */
function markedRows(store: Store, { points, slices }: Roofline): Set<number> {
  const [selection, focus] = [store.selection.value, store.focus.value];
  const ids = new Set([
    ...(selection?.kind === "slices" ? selection.ids : []),
    ...(focus ? [...focus.selected, ...focus.launched].map(({ id }) => id) : []),
    ...(selection?.kind === "slice" ? [selection.id] : []),
  ]);
  if (!ids.size) return new Set();
  return new Set([...points.keys()].filter((row) => listAt(slices, row).some((id) => ids.has(id))));
}

function mountLoaded(panel: HTMLElement, context: PanelContext, roofline: Roofline): void {
  const { store, theme, bind, lifetime } = context;
  const { points } = roofline;
  store.chips.keepLoaded(lifetime);
  const overrides = signal<Record<string, number>>({});
  bind(
    "ceilings",
    mirror(
      overrides,
      recordOf((value) => isNumber(value) && Number(value) > 0),
    ),
  );
  const ceilings = computed(
    () =>
      new Map([...(store.chips.chip.value?.ceilings ?? []), ...Object.entries(overrides.value)]),
  );
  const marked = computed(() => markedRows(store, roofline));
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
    const isUnplotted = store.focus.value && !marked.value.size;
    return html`<b>${plural(points.length, "kernel group")}, covering ${covered} of kernel time.</b>
      <span class="npl-muted">${isUnplotted ? "The selection has no kernel among them." : HINT}</span>
      <button class="npl-link" ?hidden=${!points.some(isTiny)} @click=${toggleTiny}
        >${showsTiny.value ? "Fit the longest" : "Fit all"}</button>`;
  });
  mountChart(
    addChild(figure, ""),
    context,
    () => rooflineFigure(points, ceilings.value, emphasis(), theme.value),
    ({ customdata }) => store.goToSlice(points[Number(customdata)].longest),
  );
  show(lifetime, addChild(page, "npl-side"), () => {
    const [row = 0] = marked.value;
    return [
      groupSection(store, points[row], ceilings.value),
      ceilingSection(store, points, overrides),
      uncoveredSection(roofline),
    ];
  });
}
