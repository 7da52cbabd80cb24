/** Colour by engine or by time, and the legend that explains it. */

import { html } from "lit-html";
import { formatDuration } from "../core/format";
import { distinctColors, STRONG_COLORS } from "../core/theme";
import { textAt } from "../core/wire";
import type { Drawn, GraphState } from "./state";

const NEUTRAL = "var(--npl-muted)";
const HOT = "#e8590c";
const ENGINES = new Map([
  ["AIcoreEngine", { label: "AI Core", color: STRONG_COLORS[0] }],
  ["DNN_VM_AICPU", { label: "AICPU (TF)", color: STRONG_COLORS[1] }],
  ["DNN_VM_AICPU_ASCEND", { label: "AICPU (native)", color: STRONG_COLORS[3] }],
  ["DNN_VM_RTS", { label: "Runtime", color: STRONG_COLORS[2] }],
  ["DNN_VM_GE_LOCAL", { label: "No kernel", color: NEUTRAL }],
]);

export interface Coloring {
  /** A box's fill. */
  of(item: number): string;
  legend: unknown;
}

function tint(color: string, percent: number): string {
  return `color-mix(in srgb, ${color} ${percent.toFixed(0)}%, var(--npl-bg))`;
}

export function coloring(state: GraphState, drawn: Drawn): Coloring {
  return state.colorBy.value === "time" ? byTime(drawn) : byEngine(drawn);
}

function byTime({ tree, folded }: Drawn): Coloring {
  const mostNs = Math.max(...folded.boxes.map((item) => tree.deviceNs[item] || 0));
  // The square root keeps cheap nodes apart from each other.
  const fill = (share: number) => tint(HOT, 8 + 57 * Math.sqrt(share));
  const ramp = `background:linear-gradient(to right,${[0, 0.25, 0.5, 0.75, 1].map(fill)})`;
  return {
    of: (item) =>
      Number.isNaN(tree.deviceNs[item])
        ? "var(--npl-bg)"
        : fill(tree.deviceNs[item] / (mostNs || 1)),
    legend: html`0 <span class="npl-graph-ramp" style=${ramp}></span> ${formatDuration(mostNs)}`,
  };
}

function byEngine({ tree, standIns }: Drawn): Coloring {
  const { engine } = tree.scene.nodes;
  const others = distinctColors(engine.values.filter((name) => !ENGINES.has(name)));
  const style = (name: string) =>
    ENGINES.get(name) ?? { label: name, color: others.get(name) ?? NEUTRAL };
  // A folded group has its working nodes' colour, if they agree.
  const colors = new Map<number, string>();
  for (let node = 0; node < tree.nodeCount; node++) {
    const name = textAt(engine, node);
    const color = name === null ? null : style(name).color;
    if (color === null || (color === NEUTRAL && standIns[node] !== node)) continue;
    const known = colors.get(standIns[node]) ?? color;
    colors.set(standIns[node], known === color ? color : "");
  }
  const swatches = engine.values
    .map(style)
    .map(
      ({ label, color }) =>
        html`<span class="npl-swatch" style="background:${tint(color, 45)}"></span>${label}`,
    );
  return {
    of(item) {
      const color = colors.get(item);
      return color ? tint(color, color === NEUTRAL ? 14 : 28) : "var(--npl-bg)";
    },
    legend: swatches.length ? swatches : "This file records no engines",
  };
}
