/** The aggregated flame graph. */

import { computed, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer } from "../core/answer";
import { choice } from "../core/controls";
import { formatCount, formatDuration, formatShare, plural, shortApi } from "../core/format";
import { codeOfSelection, type Flame } from "../core/groupings";
import { addChild, show } from "../core/lifetime";
import { remember } from "../core/options";
import type { Panel } from "../core/panel";
import { scopeOfPanel } from "../core/scope";
import { sliceColor } from "../core/theme";
import { mountFlameCanvas } from "./canvas";
import { buildTree, type FlameNode } from "./tree";

const NOT_RECORDED = {
  ops: "No host ops here. Widen the scope, or profile with ProfilerActivity.CPU.",
  modules:
    "No modules here. Widen the scope, or profile with with_stack=True and with_modules=True.",
  frames: "No Python frames here. Widen the scope, or profile with with_stack=True.",
};

const WEIGHTLESS = {
  hostNs: "These took no measurable time.",
  deviceNs: "No kernel was launched from these.",
};

export const mountFlame: Panel = (element, context) => {
  const { store, theme, lifetime } = context;
  const over = signal<keyof typeof NOT_RECORDED>("ops");
  const direction = signal<"down" | "up">("down");
  const weight = signal<"hostNs" | "deviceNs">("hostNs");
  remember(context, "flame", {
    over: [over, Object.keys(NOT_RECORDED)],
    direction: [direction, ["down", "up"]],
    weight: [weight, Object.keys(WEIGHTLESS)],
  });
  const grouping = computed(() => `flame/${over.value}`);
  const request = computed(() => ({ grouping: grouping.value, scope: store.scope.value }));
  const answer = latestAnswer(lifetime, () => store.source.ask("flame", request.value));
  const code = codeOfSelection(context, grouping);
  const tree = computed(() => {
    const nodes = answer.value?.nodes;
    return nodes && buildTree(nodes, nodes[weight.value], direction.value === "up");
  });

  const panel = addChild(element, "npl-stack npl-flame");
  show(
    lifetime,
    addChild(panel, "npl-bar"),
    () => html`
    ${choice("Stack", over, { ops: "Ops", modules: "Modules", frames: "Python" })}
    ${choice("Direction", direction, { down: "Top down", up: "Bottom up" })}
    ${choice("Weight", weight, { hostNs: "Host time", deviceNs: "Device time" })}
    ${scopeOfPanel(store, element)}
    <span class="npl-fill npl-clip npl-muted npl-number npl-flame-hint">Click to find, double-click to widen</span>`,
  );
  mountFlameCanvas(panel, lifetime, {
    source: store.source,
    tree,
    code,
    describe,
    look({ label, api, parent, ns }) {
      const plain = parent ? sliceColor(label, theme.value) : theme.value.neutral;
      return {
        fill: api ? store.matches.colorOf(api) : plain,
        text: parent ? label : `${label}, ${formatDuration(ns)}`,
        ink: api ? "#fff" : theme.value.sliceText,
      };
    },
    empty: () =>
      answer.value?.nodes.code.length ? WEIGHTLESS[weight.value] : NOT_RECORDED[over.value],
    find({ parent, codes, label }) {
      if (!parent) return store.search.start(null);
      store.search.start({ kind: "group", codes, label, ...request.value });
      store.search.step(1);
    },
  });
  show(lifetime, addChild(panel, ""), () => answer.value && leftOut(answer.value));
};

function leftOut({ nodes, pathCount }: Flame) {
  if (nodes.code.length === pathCount) return nothing;
  return html`<p class="npl-left-out" role="note">These are the heaviest
    ${formatCount(nodes.code.length)} of ${formatCount(pathCount)} paths. The time of the others is
    counted in their callers.</p>`;
}

function describe({ label, api, ns, count }: FlameNode, root: FlameNode) {
  return html`<b>${label}</b><br />${formatDuration(ns)}, ${formatShare(ns / root.ns)}
    ${count ? html`<span class="npl-muted">in ${plural(count, "call")}</span>` : nothing}
    ${api ? html`<br />Part of a match for ${shortApi(api)}` : nothing}`;
}
