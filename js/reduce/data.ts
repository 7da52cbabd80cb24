/** What the reduce explainer may know and ask. `views/reduce/widget.py` answers. */

/** Text for a symbolic size. */
export type Size = number | string;

export interface Reduce {
  shape: string;
  axes: number[];
  dtype: string;
}

export interface AxisGroup {
  axes: number[];
  size: Size;
  isReduced: boolean;
}

export interface Explanation {
  reduce: Reduce;
  sizes: Size[];
  groups: AxisGroup[];
  /** The groups in the block's order. */
  tile: AxisGroup[];
  pattern: "AR" | "RA" | "copy";
  first: Size;
  last: Size;
  /** The elements in 32 bytes. */
  unit: number;
  /** The innermost group's size, with its padding. */
  paddedRow: Size;
  waste: number | null;
  blockBytes: Size;
  ubBytes: number | null;
  fitsUb: boolean | null;
  advice: string[];
}

export interface ReduceSummary {
  dtypes: string[];
  chip: string | null;
  explanation: Explanation;
}

export type ExplanationOrError = Explanation | { error: string };
