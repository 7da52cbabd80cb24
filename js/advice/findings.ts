/** What `views/advice/findings.py` sends. */

import type { Span } from "../core/span";

export interface Occurrence extends Span {
  track: number | null;
  timeNs: number | null;
  slices: number[];
  /** For a wait, the task whose end let the host go on. */
  awaitedSlice: number | null;
  awaitedName: string | null;
}

export interface Finding {
  advisor: string;
  title: string;
  count: number;
  advice: string | null;
  code: string | null;
  source: string | null;
  fit: string | null;
  timeNs: number | null;
  timeKind: string | null;
  isEstimate: boolean;
  /** Modelled, in all steps together. Null, as `assumption` is, if it cannot be. */
  savingNs: number | null;
  area: string;
  assumption: string | null;
  /** The costliest few, in that order. Null if the finding has no place in time. */
  occurrences: Occurrence[] | null;
}

export interface Advice {
  /** Of all findings; only the first are listed. */
  count: number;
  /** How many steps a saving is summed over. */
  stepCount: number;
  findings: Finding[];
}

export interface StepBreakdown {
  step: number | null;
  computingNs: number;
  communicationNs: number;
  exposedCommunicationNs: number;
  freeNs: number;
}

declare module "../core/source" {
  interface Summary {
    breakdown: StepBreakdown[];
    /** Present when there is no match to show, so that the explorer can open on it. */
    advice: Advice | null;
  }
}
