// Written by `make questions` from views/search. Do not edit.

export interface Hit {
  count: number;
  position?: number;
  id?: number;
  error?: string;
}

declare module "../core/source" {
  interface Questions {
    hit: [{ query: import("../core/search").Query; position: number | null; fromNs: number }, Hit];
    hits: [{ query: import("../core/search").Query; startNs: number; endNs: number; resolutionNs: number; rows: Array<number> | null }, import("../core/source").Block];
    marked: [Record<string, never>, Int32Array];
  }
  interface ComputedInPage {
    hit: true;
    hits: true;
  }
}
