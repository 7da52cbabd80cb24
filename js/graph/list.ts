/** The list beside the graph: a pass's findings, else the costliest nodes, else the op types. */

import { computed } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { formatCount, formatDuration } from "../core/format";
import { addChild, show, watch } from "../core/lifetime";
import { LIST_ROW_PX, mountVirtualList } from "../core/virtual-list";
import { textAt } from "../core/wire";
import type { Stage } from "./data";
import type { GraphState } from "./state";

const ROWS_IN_SIGHT = 7;

interface Row {
  tag: string | null;
  name: string | null;
  ns: number;
  isCurrent: boolean;
  choose(): void;
}

interface Listing {
  heading: string;
  count: number;
  row(index: number): Row;
}

export function mountList(parent: HTMLElement, state: GraphState, lifetime: AbortSignal): void {
  const listing = computed(() => {
    const stage = state.stage.value;
    if (stage) return findings(state, stage);
    return state.summary.matchedShare ? costliestNodes(state) : opTypes(state);
  });
  show(lifetime, addChild(parent, "npl-graph-summary"), () => listing.value.heading);
  const element = addChild(parent, "npl-rows");
  watch(lifetime, () => {
    const { count } = listing.value;
    element.hidden = !count;
    element.style.height = `${Math.min(count, ROWS_IN_SIGHT) * LIST_ROW_PX + 1}px`;
  });
  const rows = mountVirtualList(element, lifetime, {
    count: () => listing.value.count,
    row: (index) => rowButton(listing.value.row(index)),
    empty: () => nothing,
  });
  watch(lifetime, () => {
    if (state.finding.value >= 0) rows.scrollTo(state.finding.value);
  });
}

function findings(state: GraphState, { summary, findings }: Stage): Listing {
  return {
    heading: summary,
    count: findings.deviceNs.length,
    row: (index) => ({
      tag: textAt(findings.outcome, index),
      name: textAt(findings.node, index),
      ns: findings.deviceNs[index],
      isCurrent: state.finding.value === index,
      choose: () => state.readFinding(index),
    }),
  };
}

function costliestNodes(state: GraphState): Listing {
  const { opType, name, deviceNs } = state.original.nodes;
  const nodes = [...deviceNs.keys()]
    .filter((node) => deviceNs[node] >= 0)
    .sort((a, b) => deviceNs[b] - deviceNs[a]);
  return {
    heading: "Nodes with the most kernel time",
    count: nodes.length,
    row: (index) => ({
      tag: textAt(opType, nodes[index]),
      name: textAt(name, nodes[index]),
      ns: deviceNs[nodes[index]],
      isCurrent: state.choice.value.nodes[0] === nodes[index],
      choose: () => state.visit(nodes[index]),
    }),
  };
}

function opTypes(state: GraphState): Listing {
  const { codes, values } = state.original.nodes.opType;
  const counts = new Int32Array(values.length);
  for (const code of codes) counts[code]++;
  const order = [...counts.keys()].sort((a, b) => counts[b] - counts[a]);
  return {
    heading: "Op types",
    count: order.length,
    row: (index) => ({
      tag: `${formatCount(counts[order[index]])}×`,
      name: values[order[index]],
      ns: Number.NaN,
      isCurrent: state.query.value === values[order[index]],
      choose() {
        state.query.value = values[order[index]];
        state.reveal([codes.indexOf(order[index])]);
      },
    }),
  };
}

function rowButton({ tag, name, ns, isCurrent, choose }: Row) {
  return html`<button class="npl-row" aria-current=${isCurrent} title=${name ?? ""} @click=${choose}>
    <span class="npl-tag npl-clip">${tag}</span><span class="npl-clip">${name}</span>
    <span class="npl-number">${Number.isNaN(ns) ? nothing : formatDuration(ns)}</span>
  </button>`;
}
