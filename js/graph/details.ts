/** The reason for the finding that is being read, and the details of the selected nodes. */

import { signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { whileWaiting } from "../core/answer";
import { formatCount, formatDuration, plural } from "../core/format";
import { show, watch } from "../core/lifetime";
import { textAt } from "../core/wire";
import type { InputDetails, NodeDetails, PortDetails } from "./data";
import type { GraphState } from "./state";
import { type ShowValue, valueViewer } from "./values";

const MOST_LINKS = 12;
const MOST_FOLDED_LINKS = 1000;

export function mountNodeDetails(
  element: HTMLElement,
  state: GraphState,
  lifetime: AbortSignal,
): void {
  const pages = signal(new Map<number, NodeDetails[]>());
  const showValue = valueViewer(state.source);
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
  watch(lifetime, () => {
    void state.choice.value;
    element.scrollTop = 0;
  });
  show(lifetime, element, () => {
    const nodes = state.choice.value.nodes.filter((node) => node < state.tree.value.nodeCount);
    const findings = state.stage.value?.findings;
    const reason = findings && textAt(findings.reason, state.finding.value);
    if (!nodes.length && !reason) {
      return html`<p class="npl-empty">Click a node for its details, or a group to unfold it.
        Drag to pan, and hold Ctrl to zoom with the wheel.</p>`;
    }
    return html`${reason ? html`<p class="npl-graph-reason">${reason}</p>` : nothing}
      ${nodes.length === 1 ? nodeDetails(state, nodes[0], detailsOf(nodes[0]), showValue) : links(state, "Nodes", nodes)}`;
  });
}

function link(state: GraphState, node: number) {
  return html`<button class="npl-link" @click=${() => state.visit(node)}>${state.tree.value.name(node)}</button>`;
}

function links(state: GraphState, heading: string, nodes: number[]) {
  if (!nodes.length) return nothing;
  const listed = (part: number[]) => part.map((node) => html`<div>${link(state, node)}</div>`);
  const rest = nodes.slice(MOST_LINKS);
  const more = rest.length - MOST_FOLDED_LINKS;
  return html`<h4>${heading}</h4>${listed(nodes.slice(0, MOST_LINKS))}
    <details ?hidden=${!rest.length}>
      <summary class="npl-muted">${formatCount(rest.length)} more</summary>
      ${listed(rest.slice(0, MOST_FOLDED_LINKS))}
      <div class="npl-muted" ?hidden=${more <= 0}>and ${formatCount(more)} more</div>
    </details>`;
}

function facts(heading: string, pairs: (readonly [unknown, unknown])[]) {
  if (!pairs.length) return nothing;
  return html`<h4>${heading}</h4><div class="npl-facts">
    ${pairs.map(([label, value]) => html`<span class="npl-muted">${label}</span><span>${value}</span>`)}
  </div>`;
}

function nodeDetails(
  state: GraphState,
  node: number,
  details: NodeDetails | undefined,
  showValue: ShowValue,
) {
  const { nodes, edges } = state.scene.value;
  const tree = state.tree.value;
  const producers = [...edges.source.filter((_, edge) => edges.target[edge] === node)];
  const consumers = [...new Set(edges.target.filter((_, edge) => edges.source[edge] === node))];
  const byName = new Map(producers.map((each) => [tree.name(each), each]));
  const producer = (name: string) => {
    const found = byName.get(name);
    return found === undefined ? name : link(state, found);
  };
  const head: [string, unknown][] = [["Op type", textAt(nodes.opType, node)]];
  const engine = textAt(nodes.engine, node);
  if (engine || nodes.engine.values.length) head.push(["Engine", engine ?? "not recorded"]);
  if (state.summary.hasProfile) {
    const time = `${formatDuration(nodes.deviceNs[node])} in ${plural(nodes.kernels[node], "kernel")}`;
    const label = state.choice.value.side === "after" ? "Time before the pass" : "Time";
    head.push([label, Number.isNaN(nodes.deviceNs[node]) ? "no kernel matched" : time]);
  }
  if (!details)
    return html`${facts(tree.name(node), head)}<p class="npl-muted">${whileWaiting(state.source)}</p>`;
  if (details.device) head.push(["Device", details.device]);
  if (details.replaces.text) head.push(["Replaces", showValue("replaces", details.replaces)]);
  if (details.value) head.push(["Value", showValue("value", details.value)]);
  const port = (place: string, { name, tensor, value }: PortDetails, source: unknown) => html`
    <div><b ?hidden=${!name}>${name} </b>${source}</div>
    <div>${tensor === "?" ? html`<span class="npl-muted">shape and dtype unknown</span>` : tensor}</div>
    ${value ? html`<div>= ${showValue(place, value)}</div>` : nothing}`;
  const input = (each: InputDetails, index: number) => {
    const origin = html`<span class="npl-muted">${each.origin || "not connected"}</span>`;
    if (!each.source) {
      return each.name || each.tensor !== "?" ? port(`input ${index}`, each, origin) : origin;
    }
    const [name, output] = each.source;
    const source = html`<span class="npl-muted">from</span> ${producer(name)}${output ? `:${output}` : ""}`;
    return port(`input ${index}`, each, source);
  };
  return [
    facts(tree.name(node), head),
    facts("Inputs", [
      ...details.inputs.map((each, index) => [index, input(each, index)] as const),
      ...details.controlInputs.map((name) => ["after", producer(name)] as const),
    ]),
    facts(
      "Outputs",
      details.outputs.map((each, index) => [index, port(`output ${index}`, each, nothing)]),
    ),
    links(state, "Leads to", consumers),
    facts(
      "Attributes",
      details.attrs.map(([name, value]) => [name, showValue(`attribute ${name}`, value)]),
    ),
  ];
}
