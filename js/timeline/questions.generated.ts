// Written by `make questions` from views/timeline. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    block: [{ startNs: number; endNs: number; resolutionNs: number; rows: Array<number> | null }, import("../core/source").Block];
    counter_overview: [Record<string, never>, import("../core/source").CounterBlock];
    counters: [{ startNs: number; endNs: number; resolutionNs: number; rows: Array<number> | null }, import("../core/source").CounterBlock];
  }
  interface ComputedInPage {
    block: true;
    counters: true;
  }
}
