/** What `views/cluster/source.py` sends. In a column of numbers, NaN is unknown. */

import type { TextColumn } from "../core/wire";

/** A number is the id of a collective. */
export type AlignOn = "collectives" | "recorded" | number;
export type Part = "computingNs" | "exposedCommunicationNs" | "freeNs";
type Numbers<Name extends string> = Record<Name, Float64Array>;

export interface Collective {
  collective: number;
  name: string;
  group: string | null;
  groupId: number | null;
  step: number | null;
  waitingNs: number;
  transferNs: number | null;
  lastRank: number | null;
}

export interface Finding {
  title: string;
  where: string;
  area: string;
  advice: string | null;
  code: string | null;
  source: string | null;
  /** In all steps together. */
  savingNs: number | null;
  assumption: string | null;
  /** The collective that shows it best, or else a place on one rank. */
  collective: number | null;
  rank: number | null;
  startNs: number | null;
  durNs: number | null;
  slices: number[] | null;
}

export interface Diagnosis {
  verdict: string;
  steps: { step: number | null; startNs: number; durNs: number }[];
  /** The critical path, longest part first. */
  holders: { kind: "work" | "transfer" | "absent"; label: string; durNs: number }[];
  findingCount: number;
  findings: Finding[];
}

/** The rows of one pipeline chart. */
export interface Chart {
  ranks: number[];
  stages: number[];
  isSaved: boolean;
}

export interface Waits {
  alignOn: AlignOn;
  alignment: string;
  diagnosis: Diagnosis;
  whoIsLate: string;
  /** The latest rank first. */
  lateness: { rank: number; lateNs: number | null; doing: string | null; standsOut: boolean }[];
  /** The one that holds the critical path longest comes first. */
  charts: Chart[];
  collectiveCount: number;
  /** Those with the longest waits, in all and in each group. */
  collectives: Collective[];
}

/** The last to arrive first. */
export type Arrivals = Numbers<
  "rank" | "slice" | "startNs" | "durNs" | "waitingNs" | "transferNs"
> & { doing: TextColumn };

/** In order of rank and time. */
export type Schedule = Numbers<"rank" | "startNs" | "durNs" | "collective" | "groupId"> & {
  kind: TextColumn;
  group: TextColumn;
  isOverlapped: Int32Array;
};

/** The slow ones first. One that carries too little to judge has no usual speed. */
export type Links = Numbers<
  "source" | "target" | "groupId" | "bytes" | "transitNs" | "gbPerS" | "usualGbPerS"
> & { transport: TextColumn; group: TextColumn; isSlow: Int32Array };

export interface Group {
  groupId: number;
  name: string;
  ranks: number[];
  isInferred: boolean;
  collectives: number;
}

export interface ClusterSummary {
  name: string;
  ranks: number[];
  worldSize: number | null;
  /** In the order of `ranks`. */
  sliceCounts: number[];
  withoutKernels: number[];
  isSynthetic: boolean;
  warnings: string[];
  groups: Group[];
  linkCount: number;
  /** In order of step. An excess is the time above the least of its stage in that step. */
  cells: Numbers<"rank" | "step" | "durNs" | Part | `${Part}Excess`>;
  strongestNs: number;
  mostStacked: number;
  waits: Waits;
}
