/** Draws a call tree, and lets the user point at its nodes, choose one and widen it. */

import { computed, type ReadonlySignal, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { whileWaiting } from "../core/answer";
import { addChild, show, sizeOf, watch } from "../core/lifetime";
import { PLOT_CONFIG, Plotly } from "../core/plot";
import { type Rect, Shapes } from "../core/shapes";
import type { Source } from "../core/source";
import { addTip } from "../core/tip";
import { type Cell, type FlameNode, layOut } from "./tree";
import "./flame.css";

const ROW_PX = 18;

export interface FlameContent {
  source: Source;
  /** Nothing while it loads. */
  tree: ReadonlySignal<FlameNode | null | undefined>;
  /** The group whose node is outlined until the user chooses another. */
  code?: ReadonlySignal<number | null>;
  look(node: FlameNode): { fill: string; text: string; ink: string };
  describe(node: FlameNode, root: FlameNode): unknown;
  empty(): string;
  find?(node: FlameNode): void;
}

/** Fills the rest of `panel`, which has the classes `npl-stack` and `npl-flame`. */
export function mountFlameCanvas(
  panel: HTMLElement,
  lifetime: AbortSignal,
  content: FlameContent,
): void {
  const { tree } = content;
  const zoomed = signal<FlameNode | null>(null);
  const chosen = signal<FlameNode | null>(null);
  watch(lifetime, () => {
    void tree.value;
    zoomed.value = null;
    chosen.value = null;
  });

  const scroller = addChild(panel, "npl-rows");
  const area = addChild(scroller, "npl-flame-area");
  area.tabIndex = 0;
  area.ariaLabel = `Flame graph. Arrows move, ${content.find ? "Enter finds, " : ""}Space widens.`;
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
      cells.value.find(({ node }) => node.codes.includes(content.code?.value ?? -1)),
  );

  watch(lifetime, () => {
    const last = cells.value.at(-1);
    plot.hidden = !last;
    area.style.height = last ? `${(last.depth + 1) * ROW_PX}px` : "";
    if (!last) return;
    const shapes = new Shapes();
    for (const cell of cells.value) {
      const { fill, text, ink } = content.look(cell.node);
      shapes.fill(rectOf(cell), fill);
      shapes.label(rectOf(cell), text, ink);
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
    if (!tree.value) return html`<p class="npl-empty">${whileWaiting(content.source)}</p>`;
    if (!tree.value.ns) return html`<p class="npl-empty">${content.empty()}</p>`;
    if (!current.value) return nothing;
    const { leftPx, rightPx, topPx } = rectOf(current.value);
    return html`<div class="npl-flame-chosen" style="left:${leftPx}px;top:${topPx}px;width:${rightPx - leftPx}px"></div>`;
  });

  const find = (node: FlameNode) => {
    chosen.value = node;
    content.find?.(node);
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
    if (cell && tree.value) tip.show(content.describe(cell.node, tree.value), event);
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
}

function neighbour(cells: Cell[], from: Cell, key: string): FlameNode | null | undefined {
  if (key === "ArrowUp") return from.node.parent;
  if (key === "ArrowDown") return cells.find(({ node }) => node.parent === from.node)?.node;
  const beside = cells[cells.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  return beside?.depth === from.depth ? beside.node : null;
}
