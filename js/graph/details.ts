/** The reason for the finding that is being read, and the details of the selected nodes. */

import { signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { whileWaiting } from "../core/answer";
import { formatCount, formatDuration, plural } from "../core/format";
import { show } from "../core/lifetime";
import { textAt } from "../core/wire";
import type { NodeDetails } from "./data";
import type { GraphState } from "./state";

const MOST_LINKS = 40;

export function mountNodeDetails(
  element: HTMLElement,
  state: GraphState,
  lifetime: AbortSignal,
): void {
  const pages = signal(new Map<number, NodeDetails[]>());
  const asked = new Set<number>();
  const detailsOf = (node: number): NodeDetails | undefined => {
    const { pageNodes } = state.summary;
    const place = state.scene.value.nodes.detail[node];
    const page = Math.floor(place / pageNodes);
    if (!asked.has(page)) {
      asked.add(page);
      state.source.ask("node_details", { page }).then(
        (answer) => (pages.value = new Map(pages.value).set(page, answer)),
        () => asked.delete(page),
      );
    }
    return pages.value.get(page)?.[place % pageNodes];
  };
  show(lifetime, element, () => {
    const nodes = state.choice.value.nodes.filter((node) => node < state.tree.value.nodeCount);
    const findings = state.stage.value?.findings;
    const reason = findings && textAt(findings.reason, state.finding.value);
    if (!nodes.length && !reason) {
      return html`<p class="npl-empty">Click a node for its details, or a group to unfold it.
        Drag to pan, and hold Ctrl to zoom with the wheel.</p>`;
    }
    return html`${reason ? html`<p class="npl-graph-reason">${reason}</p>` : nothing}
      ${nodes.length === 1 ? nodeDetails(state, nodes[0], detailsOf(nodes[0])) : links(state, "Nodes", nodes)}`;
  });
}

function link(state: GraphState, node: number) {
  return html`<button class="npl-link" @click=${() => state.visit(node)}>${state.tree.value.name(node)}</button>`;
}

function links(state: GraphState, heading: string, nodes: number[]) {
  if (!nodes.length) return nothing;
  const more = nodes.length - MOST_LINKS;
  return html`<h4>${heading}</h4>
    ${nodes.slice(0, MOST_LINKS).map((node) => html`<div>${link(state, node)}</div>`)}
    ${more > 0 ? html`<div class="npl-muted">and ${formatCount(more)} more</div>` : nothing}`;
}

function facts(heading: string, pairs: (readonly [unknown, unknown])[]) {
  if (!pairs.length) return nothing;
  return html`<h4>${heading}</h4><div class="npl-facts">
    ${pairs.map(([label, value]) => html`<span class="npl-muted">${label}</span><span>${value}</span>`)}
  </div>`;
}

function nodeDetails(state: GraphState, node: number, details: NodeDetails | undefined) {
  const { nodes, edges } = state.scene.value;
  const tree = state.tree.value;
  const producers = [...edges.source.filter((_, edge) => edges.target[edge] === node)];
  const consumers = [...new Set(edges.target.filter((_, edge) => edges.source[edge] === node))];
  const producer = (name: string | null) => {
    const found = producers.find((candidate) => tree.name(candidate) === name);
    return found === undefined
      ? html`<span class="npl-muted">from no node</span>`
      : link(state, found);
  };
  const head: [string, string][] = [
    ["Op type", textAt(nodes.opType, node) ?? ""],
    ["Engine", textAt(nodes.engine, node) ?? "not recorded"],
  ];
  if (state.summary.hasProfile) {
    const time = `${formatDuration(nodes.deviceNs[node])} in ${plural(nodes.kernels[node], "kernel")}`;
    const label = state.choice.value.side === "after" ? "Time before the pass" : "Time";
    head.push([label, Number.isNaN(nodes.deviceNs[node]) ? "no kernel matched" : time]);
  }
  if (!details)
    return html`${facts(tree.name(node), head)}<p class="npl-muted">${whileWaiting(state.source)}</p>`;
  return [
    facts(tree.name(node), head),
    facts("Inputs", [
      ...details.inputs.map(
        ([name, tensor], port) => [port, html`${tensor}<br />${producer(name)}`] as const,
      ),
      ...details.controlInputs.map((name) => ["after", producer(name)] as const),
    ]),
    facts(
      "Outputs",
      details.outputs.map((tensor, port) => [port, tensor]),
    ),
    links(state, "Leads to", consumers),
    facts("Attributes", details.attrs),
  ];
}
