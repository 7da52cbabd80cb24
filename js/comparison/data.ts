/** What `views/comparison/source.py` sends. Times are means per step, and null is unknown. */

import type { Span } from "../core/span";

export const SIDES = ["before", "after"] as const;
export const SIDE_LABELS = { before: "Before", after: "After" };

export type Side = (typeof SIDES)[number];
export type Verdict = "faster" | "slower" | "noise" | "gone" | "new";

export interface Change {
  beforeNs: number | null;
  afterNs: number | null;
  changeNs: number | null;
  change: number | null;
  /** The largest change that could be noise. */
  noiseNs: number | null;
  verdict: Verdict | null;
  beforeSpreadNs: number | null;
  afterSpreadNs: number | null;
}

export interface GroupChange extends Change {
  group: string | null;
  beforeCount: number | null;
  afterCount: number | null;
  /** The longest call. */
  beforeSlice: number | null;
  afterSlice: number | null;
}

export interface NodeChange extends Change {
  node: number;
  parent: number;
  name: string;
}

export interface ChangeTable {
  rows: GroupChange[];
  groupCount: number;
}

export interface FindingPlace extends Span {
  track: number | null;
  slices: number[];
}

export interface FindingChange extends Record<Side, FindingPlace | null> {
  title: string;
  status: "gone" | "new" | "kept";
  beforeCount: number;
  afterCount: number;
  beforeNs: number | null;
  afterNs: number | null;
  timeKind: string | null;
  isEstimate: boolean;
}

export interface Step {
  /** -1 for the whole of a profile that marks no steps. */
  step: number;
  startNs: number;
  durNs: number;
}

/** Of the fusion findings that are gone. `measuredNs` is the whole step's, whatever else changed. */
export interface Saving {
  fusions: number;
  predictedNs: number | null;
  measuredNs: number | null;
  noiseNs: number | null;
}

export interface ComparisonSummary {
  /** In the order of `SIDES`. */
  runs: { name: string; steps: Step[] }[];
  warnings: string[];
  breakdown: (Change & { part: string })[];
  saving: Saving | null;
  findings: FindingChange[];
  findingCount: number;
  firstSubject: "ops" | "kernels";
  /** Of the first subject, by name, in self time. */
  firstTable: ChangeTable;
}

/** The spread between steps needs two of them. */
export function isNoiseKnown({ runs }: ComparisonSummary): boolean {
  return runs.every(({ steps }) => steps.length > 1);
}
