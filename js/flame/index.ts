/** The aggregated flame graph. */

import { computed, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer } from "../core/answer";
import { choice, scopePicker } from "../core/controls";
import { formatDuration, formatShare, plural, shortApi } from "../core/format";
import { codeOfSelection } from "../core/groupings";
import { addChild, show, sizeOf, watch } from "../core/lifetime";
import type { Panel } from "../core/panel";
import { PLOT_CONFIG, Plotly } from "../core/plot";
import { type Rect, Shapes } from "../core/shapes";
import { sliceColor } from "../core/theme";
import { addTip } from "../core/tip";
import { buildTree, type Cell, type FlameNode, layOut } from "./tree";
import "./flame.css";

const ROW_PX = 18;

const NOT_RECORDED = {
  ops: "No host ops here. Widen the scope, or profile with ProfilerActivity.CPU.",
  modules:
    "No modules here. Widen the scope, or profile with with_stack=True and with_modules=True.",
  frames: "No Python frames here. Widen the scope, or profile with with_stack=True.",
};

export const mountFlame: Panel = (element, context) => {
  const { store, theme, lifetime } = context;
  const over = signal<keyof typeof NOT_RECORDED>("ops");
  const direction = signal<"down" | "up">("down");
  const weight = signal<"hostNs" | "deviceNs">("hostNs");
  const grouping = computed(() => `flame/${over.value}`);
  const request = computed(() => ({ grouping: grouping.value, scope: store.scope.value }));
  const answer = latestAnswer(lifetime, () => store.source.ask("flame", request.value));
  const code = codeOfSelection(context, grouping);
  const tree = computed(() => {
    const nodes = answer.value?.nodes;
    return nodes && buildTree(nodes, nodes[weight.value], direction.value === "up");
  });
  const zoomed = signal<FlameNode | null>(null);
  const chosen = signal<FlameNode | null>(null);
  watch(lifetime, () => {
    void tree.value;
    zoomed.value = null;
    chosen.value = null;
  });

  const panel = addChild(element, "npl-stack npl-flame");
  show(
    lifetime,
    addChild(panel, "npl-bar"),
    () => html`
    ${choice("Stack", over, { ops: "Ops", modules: "Modules", frames: "Python" })}
    ${choice("Direction", direction, { down: "Top down", up: "Bottom up" })}
    ${choice("Weight", weight, { hostNs: "Host time", deviceNs: "Device time" })}
    ${scopePicker(store)}
    <span class="npl-fill npl-clip npl-muted npl-number">Click to find, double-click to widen</span>`,
  );
  const scroller = addChild(panel, "npl-rows");
  const area = addChild(scroller, "npl-flame-area");
  area.tabIndex = 0;
  area.ariaLabel = "Flame graph. Arrows move, Enter finds, Space widens.";
  const plot = addChild(area, "npl-plot");
  const size = sizeOf(scroller, lifetime);
  const cells = computed(() =>
    tree.value?.ns && size.value.width
      ? layOut(zoomed.value ?? tree.value, 1 / size.value.width)
      : [],
  );
  const rectOf = ({ left, right, depth }: Cell): Rect => {
    const [leftPx, rightPx] = [left * size.value.width, right * size.value.width];
    const topPx = depth * ROW_PX;
    return {
      leftPx,
      rightPx: Math.max(rightPx - 1, leftPx + 1),
      topPx,
      bottomPx: topPx + ROW_PX - 1,
    };
  };
  const current = computed(
    () =>
      cells.value.find(({ node }) => node === chosen.value) ??
      cells.value.find(({ node }) => node.codes.includes(code.value ?? -1)),
  );

  watch(lifetime, () => {
    const last = cells.value.at(-1);
    plot.hidden = !last;
    area.style.height = last ? `${(last.depth + 1) * ROW_PX}px` : "";
    if (!last) return;
    const shapes = new Shapes();
    for (const cell of cells.value) {
      const { label, api, parent, ns } = cell.node;
      const plain = parent ? sliceColor(label, theme.value) : theme.value.neutral;
      shapes.fill(rectOf(cell), api ? store.matches.colorOf(api) : plain);
      const text = parent ? label : `${label}, ${formatDuration(ns)}`;
      shapes.label(rectOf(cell), text, api ? "#fff" : theme.value.sliceText);
    }
    const { data, layout } = shapes.figure({
      ...rectOf(last),
      leftPx: 0,
      rightPx: size.value.width,
      topPx: 0,
    });
    void Plotly.react(plot, data, layout, { ...PLOT_CONFIG, staticPlot: true });
  });
  lifetime.addEventListener("abort", () => Plotly.purge(plot));

  show(lifetime, addChild(area, ""), () => {
    if (!tree.value) return html`<p class="npl-empty">Loading…</p>`;
    if (!tree.value.ns) {
      const hasNodes = answer.value?.nodes.code.length;
      return html`<p class="npl-empty">${hasNodes ? "No kernel was launched from these." : NOT_RECORDED[over.value]}</p>`;
    }
    if (!current.value) return nothing;
    const { leftPx, rightPx, topPx } = rectOf(current.value);
    return html`<div class="npl-flame-chosen" style="left:${leftPx}px;top:${topPx}px;width:${rightPx - leftPx}px"></div>`;
  });

  const find = (node: FlameNode) => {
    chosen.value = node;
    if (!node.parent) return store.search.start(null);
    store.search.start({ kind: "group", codes: node.codes, label: node.label, ...request.value });
    store.search.step(1);
  };
  const cellAt = ({ clientX, clientY }: MouseEvent) => {
    const { left, top, width } = area.getBoundingClientRect();
    const [share, depth] = [(clientX - left) / width, Math.floor((clientY - top) / ROW_PX)];
    return cells.value.find(
      (cell) => cell.depth === depth && cell.left <= share && share < cell.right,
    );
  };
  const tip = addTip(panel);
  const on = <K extends keyof HTMLElementEventMap>(
    type: K,
    run: (event: HTMLElementEventMap[K]) => void,
  ) => area.addEventListener(type, run, { signal: lifetime });
  on("pointerleave", () => tip.hide());
  on("pointermove", (event) => {
    const cell = cellAt(event);
    area.style.cursor = cell ? "pointer" : "";
    if (cell && tree.value) tip.show(describe(cell.node, tree.value), event);
    else tip.hide();
  });
  on("click", (event) => {
    const cell = cellAt(event);
    if (cell) find(cell.node);
  });
  on("dblclick", (event) => {
    zoomed.value = cellAt(event)?.node ?? null;
  });
  on("keydown", (event) => {
    const from = current.value ?? cells.value[0];
    if (!from || !/^(?:Arrow|Enter$| $)/.test(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") find(from.node);
    else if (event.key === " ") zoomed.value = from.node;
    else chosen.value = neighbour(cells.value, from, event.key) ?? from.node;
  });
};

function neighbour(cells: Cell[], from: Cell, key: string): FlameNode | null | undefined {
  if (key === "ArrowUp") return from.node.parent;
  if (key === "ArrowDown") return cells.find(({ node }) => node.parent === from.node)?.node;
  const beside = cells[cells.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  return beside?.depth === from.depth ? beside.node : null;
}

function describe({ label, api, ns, count }: FlameNode, root: FlameNode) {
  return html`<b>${label}</b><br />${formatDuration(ns)}, ${formatShare(ns / root.ns)}
    ${count ? html`<span class="npl-muted">in ${plural(count, "call")}</span>` : nothing}
    ${api ? html`<br />Part of a match for ${shortApi(api)}` : nothing}`;
}
