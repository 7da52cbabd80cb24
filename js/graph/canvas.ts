/** Draws the laid-out graph as SVG, and points the camera. */

import { untracked } from "@preact/signals-core";
import { html, nothing, svg } from "lit-html";
import { plural } from "../core/format";
import { addChild, show, sizeOf, watch } from "../core/lifetime";
import { textAt } from "../core/wire";
import { foldingButtons } from "./bars";
import { Camera } from "./camera";
import { coloring } from "./colors";
import { EDGE_KINDS } from "./data";
import { groupTitle, INSET_PX, type Label, LINE_PX, shortened } from "./labels";
import { type Box, bounds, curve, type Point } from "./layout";
import type { Drawn, GraphState } from "./state";

const PAN_PX = 80;
const ZOOM_STEP = 1.4;
const FRAME_HEAD_PX = 17;

export function mountCanvas(element: HTMLElement, state: GraphState, lifetime: AbortSignal): void {
  const surface = addChild(element, "npl-graph-surface");
  Object.assign(surface, { tabIndex: 0, ariaLabel: "Graph" });
  surface.dataset.npulens = "graph";
  const camera = new Camera(surface);
  const size = sizeOf(surface, lifetime);
  const fit = () => {
    const boxes = state.drawn.value?.layout.boxes;
    if (boxes?.size) camera.fit(bounds(boxes.values()));
  };

  show(lifetime, surface, () => {
    const drawn = state.drawn.value;
    const clear = (event: Event) => event.target === event.currentTarget && state.select([]);
    return html`<svg @click=${clear}><g>${drawn ? picture(state, drawn) : nothing}</g></svg>`;
  });
  watch(lifetime, () => {
    surface.querySelector("g")?.setAttribute("transform", String(camera.transform.value));
  });
  let previous: Drawn | null = null;
  watch(lifetime, () => {
    const drawn = state.drawn.value;
    const isReady = drawn && size.value.width > 0 && !state.isBusy.value;
    if (isReady && drawn.tree === state.tree.peek()) {
      untracked(() => aim(camera, state, drawn, previous));
      previous = drawn;
    }
    surface.toggleAttribute("data-drawn", Boolean(isReady));
  });

  const keys: Record<string, () => void> = {
    ArrowUp: () => camera.panBy(0, PAN_PX),
    ArrowDown: () => camera.panBy(0, -PAN_PX),
    ArrowLeft: () => camera.panBy(PAN_PX, 0),
    ArrowRight: () => camera.panBy(-PAN_PX, 0),
    "+": () => camera.zoomBy(ZOOM_STEP),
    "=": () => camera.zoomBy(ZOOM_STEP),
    "-": () => camera.zoomBy(1 / ZOOM_STEP),
    f: fit,
    Escape: () => state.select([]),
  };
  const onKey = (event: KeyboardEvent) => {
    if (event.ctrlKey || event.metaKey || !Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    keys[event.key]();
  };
  surface.addEventListener("keydown", onKey, { signal: lifetime });

  show(lifetime, addChild(element, "npl-graph-folding"), () => foldingButtons(state));
  show(
    lifetime,
    addChild(element, "npl-graph-zoom"),
    () => html`
    ${state.isBusy.value ? html`<span class="npl-tag" role="status">Laying out…</span>` : nothing}
    <button class="npl-button" aria-label="Zoom out" @click=${keys["-"]}>−</button>
    <button class="npl-button" aria-label="Zoom in" @click=${keys["+"]}>+</button>
    <button class="npl-button" title="Show the whole graph (F)" @click=${fit}>Fit</button>`,
  );
}

function aim(camera: Camera, state: GraphState, drawn: Drawn, previous: Drawn | null): void {
  const wanted = state.aim;
  const { boxes } = drawn.layout;
  state.aim = null;
  if (!wanted || !boxes.size) return;
  if (wanted.kind === "hold") {
    const [was, now] = [previous?.layout.boxes.get(wanted.items[0]), boxes.get(wanted.items[0])];
    if (was && now) camera.hold(was, now);
    return;
  }
  if (wanted.kind === "start" || previous?.tree.scene !== drawn.tree.scene) {
    const leaves = drawn.folded.boxes.flatMap((item) => boxes.get(item) ?? []);
    camera.start(
      bounds(boxes.values()),
      leaves.reduce((top, box) => (box.y < top.y ? box : top)),
    );
  }
  if (wanted.kind === "show") {
    const shown = new Set(wanted.items.flatMap((node) => boxes.get(drawn.standIns[node]) ?? []));
    if (shown.size) camera.show(bounds(shown));
  }
}

function picture(state: GraphState, drawn: Drawn) {
  const { tree, folded, layout, standIns, labels } = drawn;
  // While another stage is on its way, the selection's ids are not this picture's.
  const isCurrent = tree === state.tree.value;
  const boxesOf = (nodes: number[]) =>
    new Set(isCurrent ? nodes.map((node) => standIns[node]) : []);
  const [selected, hits] = [boxesOf(state.choice.value.nodes), boxesOf(state.hits.value)];
  const { finding } = tree.scene.nodes;
  const marked = new Set(standIns.filter((_, node) => finding[node] >= 0));
  const colors = coloring(state, drawn);
  const at = (item: number) => layout.boxes.get(item) as Box;
  const activate = (item: number) => () => {
    if (!isCurrent) return;
    if (tree.isGroup(item)) return state.toggle(item);
    state.select([item]);
    state.zoomTimeline();
  };

  const frames = folded.frames.map((item) => {
    const { x, y, width, height } = at(item);
    return svg`<rect class="npl-graph-frame" data-kind=${tree.group(item).kind}
      x=${x} y=${y} width=${width} height=${height} rx="8"></rect>`;
  });
  const heads = folded.frames.map((item) => {
    const { x, y, width } = at(item);
    const title = groupTitle(tree, item);
    return svg`<g class="npl-graph-frame-head" transform="translate(${x},${y})" @click=${activate(item)}>
      <title>Fold ${title}</title>
      <rect width=${width} height=${FRAME_HEAD_PX} rx="8"></rect>
      <text x="7" y="12">${shortened(`▾ ${title}`, width - 14, true)}</text>
    </g>`;
  });
  const links = folded.links.map(({ source, target, kind, count }, index) => {
    const route = layout.routes[index];
    return svg`<g class="npl-graph-link" data-kind=${EDGE_KINDS[kind]}
        ?data-selected=${selected.has(source) || selected.has(target)}>
      <title>${plural(count, `${EDGE_KINDS[kind]} edge`)}</title>
      <path d=${curve(route)} stroke-width=${Math.min(1 + Math.log10(count), 3)}></path>
      ${arrowHead(route)}
    </g>`;
  });
  const boxes = folded.boxes.map((item) => {
    const { x, y } = at(item);
    const isGroup = tree.isGroup(item);
    const name = isGroup ? groupTitle(tree, item) : tree.name(item);
    const tip = isGroup ? `Unfold ${name}` : `${name} (${textAt(tree.scene.nodes.opType, item)})`;
    return svg`<g class="npl-graph-box" transform="translate(${x},${y})" data-name=${name}
        ?data-group=${isGroup} ?data-selected=${selected.has(item)} ?data-hit=${hits.has(item)}
        ?data-marked=${marked.has(item)} @click=${activate(item)}>
      <title>${tip}</title>${face(labels.get(item) as Label, colors.of(item), isGroup)}
    </g>`;
  });
  return [frames, links, heads, boxes];
}

function face({ title, time, lines, width, height }: Label, fill: string, isStack: boolean) {
  return svg`
    ${isStack ? svg`<rect x="3" y="3" width=${width} height=${height} rx="5"></rect>` : nothing}
    <rect class="npl-graph-face" width=${width} height=${height} rx="5" style="fill:${fill}"></rect>
    <text class="npl-graph-title" x=${INSET_PX} y=${LINE_PX + 1}>${title}</text>
    <text x=${width - INSET_PX} y=${LINE_PX + 1} text-anchor="end">${time}</text>
    ${lines.map((line, row) => svg`<text class="npl-graph-line" x=${INSET_PX} y=${(row + 2) * LINE_PX + 1}>${line}</text>`)}`;
}

/** Drawn and not a marker, since a marker's id would be shared by every view on the page. */
function arrowHead(route: Point[]) {
  const [from, tip] = route.slice(-2);
  const degrees = (Math.atan2(tip.y - from.y, tip.x - from.x) * 180) / Math.PI;
  return svg`<polygon points="0,0 -6,-3 -6,3" transform="translate(${tip.x},${tip.y}) rotate(${degrees})"></polygon>`;
}
