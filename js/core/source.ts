/** What panels may know and ask about a profile. `views/core/session.py` answers. */

import type { ReadonlySignal } from "@preact/signals-core";
import type { Span } from "./span";
import type { TextColumn } from "./wire";

export type TrackKind =
  | "host_ops"
  | "python_frames"
  | "task_queue"
  | "runtime"
  | "device_annotation"
  | "device_stream"
  | "communication"
  | "derived"
  | "async"
  | "other";

export interface Track {
  id: number;
  pid: string;
  process: string;
  thread: string;
  kind: TrackKind;
  device: number | null;
  /** Rows are every depth of every track, numbered from the top. */
  firstRow: number;
  rowCount: number;
}

/** Sorted by row, then time. A mark with a `count` over 1 has the id and name of its longest. */
export interface Marks {
  row: Int32Array;
  id: Int32Array;
  startNs: Float64Array;
  endNs: Float64Array;
  name: TextColumn;
  count: Int32Array;
}

export interface BlockRequest extends Span {
  /** Slices shorter than this may be merged. */
  resolutionNs: number;
  /** Null for all rows. */
  rows: number[] | null;
}

export interface Block<M = Marks> extends BlockRequest {
  marks: M;
}

/** A series of samples. Its row is its place in the summary's list. */
export interface Counter {
  process: string;
  name: string;
  series: string;
  low: number;
  high: number;
}

/** A sample lasts until the next. A mark of several has their highest value. */
export type CounterMarks = Omit<Marks, "id" | "name"> & { value: Float64Array };

export type CounterBlock = Block<CounterMarks>;

/** Sorted by start. Unknown times are NaN. */
export type MatchColumns = Questions["matches"][1];

export interface Places {
  id: Int32Array;
  track: Int32Array;
  depth: Int32Array;
  name: TextColumn;
  startNs: Float64Array;
  endNs: Float64Array;
}

export interface SliceRecord {
  id: number;
  category: string | null;
  selfNs: number;
  parent: number | null;
  child: number | null;
  previous: number | null;
  next: number | null;
  kernelCount: number;
  deviceNs: number;
  stack: string[] | null;
  source?: string | null;
  /** Whether `stack` and `source` are those of the forward op that this slice differentiates. */
  isBackward?: boolean;
  /** Shape, then dtype and format. */
  inputs: [string, string][];
  outputs: [string, string][];
  args: [string, string][];
  kernel: [string, string | number][];
  /** Slice ids from a host op to a kernel or collective. */
  routes: number[][] | null;
  links: { category: string | null; other: number; isOutgoing: boolean }[] | null;
}

export interface Details {
  records: SliceRecord[];
  places: Places;
}

export interface Summary {
  capture: {
    name: string;
    rank: number | null;
    level: string | null;
    cannVersion: string | null;
    isAscend: boolean;
    isSynthetic: boolean;
  };
  durationNs: number;
  sliceCount: number;
  warnings: string[];
  tracks: Track[];
  counters: Counter[];
  steps: {
    step: number;
    startNs: number;
    durNs: number;
    kind: string | null;
    batchSize: number | null;
    isInferred: boolean;
  }[];
  /** A row stands for `count` events. */
  instants: { name: TextColumn; timeNs: Float64Array; count: Float64Array };
  /** Busy shares of equal spans of the whole profile. */
  activity: Record<"host" | "compute" | "communication", Float64Array>;
  block: Block;
  /** Hidden ones included. */
  matchCount: number;
  hiddenCount: number;
  /** The length of all steps, of which a match's time is a share. */
  stepsNs: number;
  /** The first page. */
  matches: MatchColumns;
  matchNotes: string[];
}

/** The arguments and the answer of each question. The `questions.generated.ts` files fill it. */
// biome-ignore lint/suspicious/noEmptyInterface: only an interface can be added to
export interface Questions {}

/** The questions that a saved page must compute, from the same files. */
// biome-ignore lint/suspicious/noEmptyInterface: only an interface can be added to
export interface ComputedInPage {}

export interface Source {
  ask<Q extends keyof Questions>(question: Q, args: Questions[Q][0]): Promise<Questions[Q][1]>;
  /** For a source that must do more than prefix the questions: see `embeddedSource`. */
  within?(name: string): Source;
  /** False in a saved page. */
  readonly hasKernel: boolean;
  /** Why answers are not coming, if they are not. */
  readonly trouble: ReadonlySignal<string | null>;
}
