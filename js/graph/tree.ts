/** Folding: which items are drawn, and the edges between them, given the groups that are open. */

import { textAt } from "../core/wire";
import type { Scene } from "./data";

export const ROOT = -1;
const COMFORTABLE_BOXES = 40;
const MOST_BOXES = 400;

export interface Link {
  source: number;
  target: number;
  /** The strongest kind among the edges that it stands for. */
  kind: number;
  count: number;
}

export interface Folded {
  /** Nodes and closed groups. */
  boxes: number[];
  /** Open groups, each before those inside it. */
  frames: number[];
  links: Link[];
}

export class Tree {
  readonly nodeCount: number;
  /** For each item, over the nodes in it that are shown. */
  readonly size: Int32Array;
  readonly deviceNs: Float64Array;
  private readonly children = new Map<number, number[]>();

  constructor(
    readonly scene: Scene,
    showsConstants: boolean,
  ) {
    const { nodes, parents } = scene;
    this.nodeCount = nodes.detail.length;
    this.size = new Int32Array(parents.length);
    this.deviceNs = new Float64Array(parents.length).fill(Number.NaN);
    for (let node = 0; node < this.nodeCount; node++) {
      if (nodes.isConstant[node] && !showsConstants) continue;
      const ns = nodes.deviceNs[node];
      for (let item = node; item !== ROOT; item = parents[item]) {
        this.size[item]++;
        if (!Number.isNaN(ns)) this.deviceNs[item] = (this.deviceNs[item] || 0) + ns;
      }
    }
    parents.forEach((parent, item) => {
      if (!this.size[item]) return;
      if (!this.children.has(parent)) this.children.set(parent, []);
      this.children.get(parent)?.push(item);
    });
  }

  isGroup(item: number): boolean {
    return item >= this.nodeCount;
  }

  group(item: number): Scene["groups"][number] {
    return this.scene.groups[item - this.nodeCount];
  }

  name(node: number): string {
    return textAt(this.scene.nodes.name, node) ?? "";
  }

  /** Innermost first. */
  ancestors(item: number): number[] {
    const parent = this.scene.parents[item];
    return parent === ROOT ? [] : [parent, ...this.ancestors(parent)];
  }

  /** Opens whole levels from the outside in, for as long as the picture stays readable. */
  initiallyOpen(): Set<number> {
    const open = new Set<number>();
    for (let boxes = this.inside(ROOT); ; ) {
      const groups = boxes.filter((item) => this.isGroup(item));
      boxes = boxes.flatMap((item) => (this.isGroup(item) ? this.inside(item) : [item]));
      if (!groups.length || boxes.length > COMFORTABLE_BOXES) return open;
      for (const group of groups) open.add(group);
    }
  }

  /** Opens more groups. The others close if the picture would grow too large to lay out. */
  opening(open: ReadonlySet<number>, groups: number[]): Set<number> {
    const wanted = groups.flatMap((group) => [group, ...this.ancestors(group)]);
    const all = new Set([...open, ...wanted]);
    return this.visible(all).boxes.length <= MOST_BOXES ? all : new Set(wanted);
  }

  /** The box that stands for each item, or ROOT for a hidden node or an open group. */
  standIns(open: ReadonlySet<number>): Int32Array {
    const { parents } = this.scene;
    const standIn = new Int32Array(parents.length);
    const settle = (item: number) => {
      const outer = parents[item] === ROOT ? ROOT : standIn[parents[item]];
      standIn[item] = !this.size[item] ? ROOT : outer !== ROOT || open.has(item) ? outer : item;
    };
    for (let group = this.nodeCount; group < parents.length; group++) settle(group);
    for (let node = 0; node < this.nodeCount; node++) settle(node);
    return standIn;
  }

  fold(open: ReadonlySet<number>): Folded {
    const standIn = this.standIns(open);
    const { edges } = this.scene;
    const links = new Map<number, Link>();
    edges.kind.forEach((kind, edge) => {
      const [source, target] = [standIn[edges.source[edge]], standIn[edges.target[edge]]];
      if (source === ROOT || target === ROOT || source === target) return;
      const key = source * standIn.length + target;
      const known = links.get(key) ?? { source, target, kind, count: 0 };
      links.set(key, { ...known, kind: Math.min(known.kind, kind), count: known.count + 1 });
    });
    return { ...this.visible(open), links: [...links.values()] };
  }

  private inside(item: number): number[] {
    return this.children.get(item) ?? [];
  }

  private visible(open: ReadonlySet<number>): Omit<Folded, "links"> {
    const [boxes, frames]: number[][] = [[], []];
    const visit = (item: number) => {
      (open.has(item) ? frames : boxes).push(item);
      if (open.has(item)) this.inside(item).forEach(visit);
    };
    this.inside(ROOT).forEach(visit);
    return { boxes, frames };
  }
}
