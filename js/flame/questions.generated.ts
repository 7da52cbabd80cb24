// Written by `make questions` from views/flame. Do not edit.

export interface Flame {
  nodes: { code: Float64Array; parent: Float64Array; label: import("../core/wire").TextColumn; api: import("../core/wire").TextColumn; count: Float64Array; hostNs: Float64Array; deviceNs: Float64Array };
  pathCount: number;
}

declare module "../core/source" {
  interface Questions {
    flame: [{ grouping: string; scope: import("../core/groupings").Scope }, Flame];
  }
  interface ComputedInPage {
    flame: true;
  }
}
