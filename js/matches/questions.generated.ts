// Written by `make questions` from views/matches. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    matches: [{ offset: number }, { api: import("../core/wire").TextColumn; source: import("../core/wire").TextColumn; module: import("../core/wire").TextColumn; fit: import("../core/wire").TextColumn; fitReason: import("../core/wire").TextColumn; note: import("../core/wire").TextColumn; code: import("../core/wire").TextColumn; numerics: import("../core/wire").TextColumn; hidden: import("../core/wire").TextColumn; evidence: import("../core/wire").TextColumn; startNs: Float64Array; hostNs: Float64Array; deviceNs: Float64Array; backwardHostNs: Float64Array; backwardDeviceNs: Float64Array; kernels: Float64Array; track: Int32Array; slices: import("../core/wire").ListColumn; endNs: Float64Array; ops: import("../core/wire").TextColumn; bandRow: Int32Array }];
  }
}
