// Written by `make questions` from views/platform. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    chips: [Record<string, never>, import("../core/chip").ChipDescriptions];
    metrics: [{ slices?: Array<number> | null; startNs?: number | null; endNs?: number | null }, import("./metrics").Metrics];
    metrics_of_each: [Record<string, never>, import("./metrics").MetricsOfEach];
  }
  interface ComputedInPage {
    metrics: true;
  }
}
