// Written by `make questions` from views/operators. Do not edit.

export interface Histogram {
  bins: { fromNs: Float64Array; toNs: Float64Array; count: Float64Array; longest: Float64Array };
  slowest: { id: Float64Array; durNs: Float64Array };
}

export interface Table {
  rows: { code: Float64Array; label: import("../core/wire").TextColumn; count: Float64Array; share: Float64Array; totalNs: Float64Array; selfNs: Float64Array; deviceNs: Float64Array; meanNs: Float64Array; p50Ns: Float64Array; p90Ns: Float64Array; p99Ns: Float64Array; maxNs: Float64Array };
  groupCount: number;
}

declare module "../core/source" {
  interface Questions {
    code: [{ grouping: string; id: number }, number | null];
    histogram: [{ grouping: string; scope: import("../core/groupings").Scope; code: number }, Histogram];
    table: [{ grouping: string; scope: import("../core/groupings").Scope }, Table];
  }
  interface ComputedInPage {
    code: true;
    histogram: true;
    table: true;
  }
}
