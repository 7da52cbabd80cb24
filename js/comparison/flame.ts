/** The differential flame graph: both runs' call trees as one, coloured by change. */

import { computed, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer } from "../core/answer";
import { choice } from "../core/controls";
import { addChild, show } from "../core/lifetime";
import { remember } from "../core/options";
import type { Theme } from "../core/theme";
import { mountFlameCanvas } from "../flame/canvas";
import { buildTree, type FlameNode } from "../flame/tree";
import type { ComparisonPanel } from "./context";
import { type Change, isNoiseKnown, type NodeChange, SIDES, type Side } from "./data";
import { signedShare, signedTime, time, verdictTag } from "./parts";

const GAIN_HUE = 208;
const LOSS_HUE = 12;
const SHADES = 4;
const NOTHING = {
  ops: "Neither run recorded host ops.",
  modules: "Neither run recorded modules. Profile with with_stack=True and with_modules=True.",
  frames: "Neither run recorded Python frames. Profile with with_stack=True.",
};

/** Stronger for a larger share. A few shades, since each colour is a trace. */
function colorOf(change: Pick<Change, "verdict" | "change" | "changeNs">, theme: Theme): string {
  // A run on the stand-in has these verdicts, but no changes.
  const way = change.changeNs ?? { gone: -1, new: 1 }[change.verdict as string];
  if (!way || change.verdict === "noise") return theme.neutral;
  const share = change.verdict ? Math.min(Math.abs(change.change ?? 1), 1) : 0;
  const strength = Math.ceil(share * SHADES) / SHADES;
  const lightness = theme.isDark ? 22 + 22 * strength : 91 - 25 * strength;
  return `hsl(${way < 0 ? GAIN_HUE : LOSS_HUE}, ${theme.isDark ? 60 : 80}%, ${lightness}%)`;
}

function treeOf(nodes: NodeChange[], sides: readonly Side[]): FlameNode {
  const rowOf = new Map(nodes.map(({ node }, row) => [node, row]));
  const totalNs = (node: NodeChange) =>
    sides.reduce((ns, side) => ns + (node[`${side}Ns`] ?? 0), 0);
  const ownNs = Float64Array.from(nodes, totalNs);
  const parent = Float64Array.from(nodes, (node) => rowOf.get(node.parent) ?? -1);
  for (const [row, node] of nodes.entries())
    if (parent[row] >= 0) ownNs[parent[row]] -= totalNs(node);
  const columns = {
    code: Float64Array.from(nodes.keys()),
    parent,
    count: new Float64Array(nodes.length),
    label: { codes: Int32Array.from(nodes.keys()), values: nodes.map(({ name }) => name) },
    api: { codes: new Int32Array(), values: [] },
  };
  return buildTree(
    columns,
    ownNs.map((ns) => Math.max(ns, 0)),
    false,
  );
}

export const mountFlameChanges: ComparisonPanel = (element, context) => {
  const { summary, source, theme, lifetime } = context;
  const isJudged = isNoiseKnown(summary);
  const over = signal<keyof typeof NOTHING>("ops");
  const weight = signal("host");
  const width = signal<Side | "both">("both");
  remember(context, "flame", {
    over: [over, Object.keys(NOTHING)],
    weight: [weight, ["host", "device"]],
    width: [width, ["both", ...SIDES]],
  });
  const nodes = latestAnswer(lifetime, () =>
    source.ask("flame_changes", { over: over.value, time: weight.value }),
  );
  const changeOf = ({ codes }: FlameNode) => nodes.value?.[codes[0]];

  const panel = addChild(element, "npl-stack npl-flame");
  show(lifetime, addChild(panel, "npl-bar"), () => {
    const key = (label: string, changeNs: number) => {
      const color = colorOf(
        { verdict: isJudged ? "new" : null, change: 0.75, changeNs },
        theme.value,
      );
      return html`<span class="npl-number npl-muted"><i class="npl-swatch" style="background:${color}"></i> ${label}</span>`;
    };
    return html`${choice("Stack", over, { ops: "Ops", modules: "Modules", frames: "Python" })}
      ${choice("Weight", weight, { host: "Host time", device: "Device time" })}
      <span class="npl-muted">Widths</span>
      ${choice("Widths", width, { both: "Both", before: "Before", after: "After" })}
      <span class="npl-flame-key">
        ${isJudged ? [key("faster, gone", -1), key("noise", 0), key("slower, new", 1)] : [key("less", -1), key("more", 1)]}
      </span>`;
  });
  mountFlameCanvas(panel, lifetime, {
    source,
    tree: computed(
      () => nodes.value && treeOf(nodes.value, width.value === "both" ? SIDES : [width.value]),
    ),
    look(node) {
      const change = changeOf(node);
      const ink = theme.value.sliceText;
      if (!change)
        return { fill: theme.value.grid, text: "All. Double-click a node to widen it.", ink };
      return { fill: colorOf(change, theme.value), text: node.label, ink };
    },
    describe(node) {
      const change = changeOf(node);
      if (!change) return "Double-click to see all.";
      return html`<b>${node.label}</b><br />${time(change.beforeNs)} → ${time(change.afterNs)} per step<br />
        ${signedTime(change.changeNs)}${change.change === null ? nothing : `, ${signedShare(change.change)}`}
        ${verdictTag(change.verdict)}`;
    },
    empty() {
      if (nodes.value?.length) return "Only the other run recorded these.";
      return weight.value === "device" ? "No kernel was launched from these." : NOTHING[over.value];
    },
  });
};
