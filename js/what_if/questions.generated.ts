// Written by `make questions` from views/what_if. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    what_if: [{ subject: import("./subjects").Picked; scale: number }, { step: Float64Array; measuredNs: Float64Array; predictedNs: Float64Array }];
  }
}
