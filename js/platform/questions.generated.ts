// Written by `make questions` from views/platform. Do not edit.

export interface Metrics {
  kernels: number;
  durNs: number;
  measures: Array<Measure>;
  groups: Array<GroupTime>;
  leftOut: number;
}

export interface Measure {
  name: string;
  part: number;
  whole: number;
}

export interface GroupTime {
  row: number;
  durNs: number;
}

export interface MetricsOfEach {
  columns: { startNs: Float64Array; durNs: Float64Array; group: Int32Array; owners: import("../core/wire").ListColumn };
  measures: Array<MeasureOfEach>;
  leftOut: number;
}

export interface MeasureOfEach {
  name: string;
  part: Float64Array;
  whole: Float64Array;
}

declare module "../core/source" {
  interface Questions {
    chips: [Record<string, never>, import("../core/chip").ChipDescriptions];
    metrics: [{ slices?: Array<number> | null; startNs?: number | null; endNs?: number | null }, Metrics];
    metrics_of_each: [Record<string, never>, MetricsOfEach];
  }
  interface ComputedInPage {
    metrics: true;
  }
}
