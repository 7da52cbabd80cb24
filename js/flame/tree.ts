/** Totals, inversion and layout of a call tree. No DOM here. */

import type { FlameNodes } from "../core/groupings";
import { textAt } from "../core/wire";

export interface FlameNode {
  label: string;
  /** The API whose matches hold most of these calls. */
  api: string | null;
  /** With everything below it. */
  ns: number;
  count: number;
  /** The groups of slices that it stands for. */
  codes: number[];
  parent: FlameNode | null;
  children: Map<string, FlameNode>;
}

/** A node's place, with `left` and `right` as shares of the width. */
export interface Cell {
  node: FlameNode;
  depth: number;
  left: number;
  right: number;
}

function childOf(parent: FlameNode, label: string, api: string | null): FlameNode {
  const known = parent.children.get(label);
  if (known) {
    if (known.api !== api) known.api = null;
    return known;
  }
  const child = { label, api, ns: 0, count: 0, codes: [], parent, children: new Map() };
  parent.children.set(label, child);
  return child;
}

/** Bottom up, the top row is where time was spent, and below each node are its callers. */
export function buildTree(
  nodes: Omit<FlameNodes, "hostNs" | "deviceNs">,
  ownNs: Float64Array,
  isBottomUp: boolean,
): FlameNode {
  const root: FlameNode = {
    label: "All",
    api: null,
    ns: 0,
    count: 0,
    codes: [],
    parent: null,
    children: new Map(),
  };
  const rowOf = new Map(Array.from(nodes.code, (code, row) => [code, row]));
  for (const [row, ns] of ownNs.entries()) {
    if (isBottomUp && !ns) continue;
    const path = [];
    for (let at = rowOf.get(nodes.code[row]); at !== undefined; at = rowOf.get(nodes.parent[at])) {
      path.push(at);
    }
    let node = root;
    root.ns += ns;
    for (const at of isBottomUp ? path : path.reverse()) {
      node = childOf(node, textAt(nodes.label, at) ?? "", textAt(nodes.api, at));
      node.ns += ns;
      if (isBottomUp || at === row) {
        node.codes.push(nodes.code[row]);
        node.count += nodes.count[row];
      }
    }
  }
  return root;
}

/** The cells, row by row, with `top` and its ancestors as wide as the graph. */
export function layOut(top: FlameNode, narrowest: number): Cell[] {
  const ancestors = [];
  for (let node: FlameNode | null = top; node; node = node.parent) ancestors.unshift(node);
  const cells = ancestors.map((node, depth) => ({ node, depth, left: 0, right: 1 }));
  for (let next = cells.length - 1; next < cells.length; next++) {
    let { left } = cells[next];
    for (const node of [...cells[next].node.children.values()].sort((a, b) => b.ns - a.ns)) {
      const right = left + node.ns / top.ns;
      if (right - left >= narrowest)
        cells.push({ node, depth: cells[next].depth + 1, left, right });
      left = right;
    }
  }
  return cells;
}
