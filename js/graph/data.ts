/** What the graph view may know and ask. `views/graph/source.py` answers. */

import type { ListColumn, TextColumn } from "../core/wire";

export const EDGE_KINDS = ["data", "control", "call"] as const;
export type Side = "before" | "after";

/** Unknown numbers are NaN, and unknown indices -1. */
export interface Nodes {
  name: TextColumn;
  /** The nodes that it replaces and its own tensors, one on each line. */
  otherNames: TextColumn;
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

/** If `text` is only the start of a value, `whole` is the index to ask `whole_value` for. */
export interface Value {
  text: string;
  whole: number | null;
  size: string;
}

export interface PortDetails {
  name: string;
  tensor: string;
  value: Value | null;
}

export interface InputDetails extends PortDetails {
  /** The producer's name and output. */
  source: [string, number] | null;
  /** What feeds it if no node does, such as "weight". */
  origin: string;
}

export interface NodeDetails {
  device: string | null;
  replaces: Value;
  /** Of a constant. */
  value: Value | null;
  inputs: InputDetails[];
  controlInputs: string[];
  outputs: PortDetails[];
  attrs: [string, Value][];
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
