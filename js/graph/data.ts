/** What the graph view may know and ask. `views/graph/source.py` answers. */

import type { ListColumn, TextColumn } from "../core/wire";

export const EDGE_KINDS = ["data", "control", "call"] as const;
export type Side = "before" | "after";

/** Unknown numbers are NaN, and unknown indices -1. */
export interface Nodes {
  name: TextColumn;
  opType: TextColumn;
  engine: TextColumn;
  /** The first output's shape, and what a pass found out about it. */
  note: TextColumn;
  isConstant: Int32Array;
  /** Its place in the pages of `node_details`. */
  detail: Int32Array;
  finding: Int32Array;
  kernels: Float64Array;
  deviceNs: Float64Array;
  slices: ListColumn;
  firstStartNs: Float64Array;
  firstDurNs: Float64Array;
}

/** Items are the nodes and then the groups, each group before those inside it. */
export interface Scene {
  nodes: Nodes;
  groups: { kind: "subgraph" | "scope" | "cluster" | "run"; label: string }[];
  parents: Int32Array;
  edges: { source: Int32Array; target: Int32Array; kind: Int32Array };
}

export interface Findings {
  node: TextColumn;
  opType: TextColumn;
  outcome: TextColumn;
  reason: TextColumn;
  deviceNs: Float64Array;
}

export interface Stage {
  summary: string;
  isChanged: boolean;
  findings: Findings;
  scene: Scene;
}

/** Some rows of each table of a stage. A large graph needs several messages. */
export interface StagePiece extends Omit<Stage, "scene">, Pick<Scene, "nodes" | "edges"> {
  pieces: number;
  groups: { kind: TextColumn; label: TextColumn };
  items: { parent: Int32Array };
}

export interface NodeDetails {
  /** The producer's name, and the tensor. */
  inputs: [string | null, string][];
  controlInputs: string[];
  outputs: string[];
  attrs: [string, string][];
}

export interface GraphSummary {
  name: string;
  format: string;
  warnings: string[];
  passes: string[];
  hasProfile: boolean;
  isSynthetic: boolean;
  matchedShare: number | null;
  pageNodes: number;
  /** The bundle of `layout-worker.ts`. */
  layoutCode: string;
  /** Of the graph with no pass. */
  firstPiece: StagePiece;
}
