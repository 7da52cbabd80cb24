// Written by `make questions` from views/advice. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    advice: [Record<string, never>, import("./findings").Advice];
    with_ticked: [{ findings: Array<number> }, { step: Float64Array; measuredNs: Float64Array; predictedNs: Float64Array }];
  }
}
