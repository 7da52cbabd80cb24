// Written by `make questions` from views/operators. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    code: [{ grouping: string; id: number }, number | null];
    histogram: [{ grouping: string; scope: import("../core/groupings").Scope; code: number }, import("../core/groupings").Histogram];
    table: [{ grouping: string; scope: import("../core/groupings").Scope }, import("../core/groupings").Table];
  }
  interface ComputedInPage {
    code: true;
    histogram: true;
    table: true;
  }
}
