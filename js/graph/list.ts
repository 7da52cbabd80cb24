/** The list beside the graph: a pass's findings, else search hits, costly nodes or op types. */

import { computed, type Signal, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { formatCount, formatDuration } from "../core/format";
import { addChild, show, watch } from "../core/lifetime";
import { textAt } from "../core/wire";
import type { Stage } from "./data";
import { foundAs } from "./search";
import type { GraphState } from "./state";

// Rows wrap so that no name is cut. That rules out a virtual list, so a long one has pages.
const PAGE_ROWS = 100;

interface Row {
  tag: string | null;
  name: string | null;
  note?: string | null;
  ns: number;
  choose(): void;
}

interface Listing {
  heading: string;
  count: number;
  row(index: number): Row;
  /** The index of the row that stands for the selection, or -1. */
  current(): number;
}

export function mountList(parent: HTMLElement, state: GraphState, lifetime: AbortSignal): void {
  const listing = computed(() => {
    const stage = state.stage.value;
    if (stage) return findings(state, stage);
    if (state.query.value.trim()) return searchHits(state);
    return state.summary.matchedShare ? costliestNodes(state) : opTypes(state);
  });
  show(lifetime, addChild(parent, "npl-graph-summary"), () => listing.value.heading);
  const element = addChild(parent, "npl-graph-rows");
  const page = signal(0);
  watch(lifetime, () => {
    page.value = Math.floor(Math.max(listing.value.current(), 0) / PAGE_ROWS);
  });
  show(lifetime, element, () => {
    const { count, row, current } = listing.value;
    const [first, chosen] = [page.value * PAGE_ROWS, current()];
    const length = Math.min(PAGE_ROWS, count - first);
    return Array.from({ length }, (_, at) => rowButton(row(first + at), first + at === chosen));
  });
  show(lifetime, addChild(parent, "npl-graph-pager"), () => pager(page, listing.value.count));
  watch(lifetime, () => {
    void [page.value, listing.value.current()];
    // After the rows are drawn. `scrollIntoView` would scroll the notebook too.
    queueMicrotask(() => {
      const row = element.querySelector<HTMLElement>("[aria-current=true]");
      const lowest = row ? row.offsetTop + row.offsetHeight - element.clientHeight : 0;
      element.scrollTop = Math.min(Math.max(element.scrollTop, lowest), row?.offsetTop ?? 0);
    });
  });
}

function pager(page: Signal<number>, count: number) {
  if (count <= PAGE_ROWS) return nothing;
  const first = page.value * PAGE_ROWS;
  const last = Math.min(first + PAGE_ROWS, count);
  return html`
    <button class="npl-button" aria-label="Previous rows" ?disabled=${!first} @click=${() => page.value--}>‹</button>
    <span>${formatCount(first + 1)} to ${formatCount(last)} of ${formatCount(count)}</span>
    <button class="npl-button" aria-label="Next rows" ?disabled=${last === count} @click=${() => page.value++}>›</button>`;
}

function findings(state: GraphState, { summary, findings }: Stage): Listing {
  return {
    heading: summary,
    count: findings.deviceNs.length,
    current: () => state.finding.value,
    row: (index) => ({
      tag: textAt(findings.outcome, index),
      name: textAt(findings.node, index),
      ns: findings.deviceNs[index],
      choose: () => state.readFinding(index),
    }),
  };
}

function nodeListing(state: GraphState, heading: string, nodes: number[]): Listing {
  const columns = state.original.nodes;
  const query = state.query.value.trim();
  return {
    heading,
    count: nodes.length,
    current: () => nodes.indexOf(state.choice.value.nodes[0]),
    row: (index) => ({
      tag: textAt(columns.opType, nodes[index]),
      name: textAt(columns.name, nodes[index]),
      note: query && foundAs(columns, nodes[index], query),
      ns: columns.deviceNs[nodes[index]],
      choose: () => state.visit(nodes[index]),
    }),
  };
}

function searchHits(state: GraphState): Listing {
  const hits = state.hits.value;
  const heading = hits.length ? "Nodes found, the best match first" : "No node matches the search.";
  return nodeListing(state, heading, hits);
}

function costliestNodes(state: GraphState): Listing {
  const { deviceNs } = state.original.nodes;
  const nodes = [...deviceNs.keys()]
    .filter((node) => deviceNs[node] >= 0)
    .sort((a, b) => deviceNs[b] - deviceNs[a]);
  return nodeListing(state, "Nodes with the most kernel time", nodes);
}

function opTypes(state: GraphState): Listing {
  const { codes, values } = state.original.nodes.opType;
  const counts = new Int32Array(values.length);
  for (const code of codes) counts[code]++;
  const order = [...counts.keys()].sort((a, b) => counts[b] - counts[a]);
  return {
    heading: "Op types",
    count: order.length,
    current: () => -1,
    row: (index) => ({
      tag: `${formatCount(counts[order[index]])}×`,
      name: values[order[index]],
      ns: Number.NaN,
      choose() {
        state.query.value = values[order[index]];
        state.reveal([codes.indexOf(order[index])]);
      },
    }),
  };
}

function rowButton({ tag, name, note, ns, choose }: Row, isCurrent: boolean) {
  return html`<button class="npl-row" aria-current=${isCurrent} @click=${choose}>
    <span class="npl-tag">${tag}</span>
    <span>${name} <span class="npl-muted" ?hidden=${!note}>(has ${note})</span></span>
    <span class="npl-number">${Number.isNaN(ns) ? nothing : formatDuration(ns)}</span>
  </button>`;
}
