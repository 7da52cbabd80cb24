// Written by `make questions` from views/layers. Do not edit.

export interface LayerLane {
  runs: { startNs: Float64Array; durNs: Float64Array; layer: Int32Array; phase: import("../core/wire").TextColumn };
  device: number | null;
}

export interface Layers {
  reason: string | null;
  stepCount: number;
  isOnDevice: boolean;
  deviceCount: number;
  parts: Array<PartTime>;
  arithmetic: Arithmetic | null;
  phases: Array<Phase>;
  outside: { name: import("../core/wire").TextColumn; count: Float64Array; durNs: Float64Array; isCollective: Int32Array; slice: Int32Array };
  outsideCount: number;
}

export interface PartTime {
  part: string;
  durNs: number;
}

export interface Arithmetic {
  flops: Array<CeilingFlops>;
  durNs: number;
  knownShare: number;
}

export interface CeilingFlops {
  ceiling: string;
  flops: number;
}

export interface Phase {
  phase: string;
  runCount: number;
  foundBy: string;
  layers: { layer: Int32Array; startNs: Float64Array; durNs: Float64Array; workNs: Float64Array; track: Int32Array; slices: import("../core/wire").ListColumn; attentionNs: Float64Array; mlpNs: Float64Array; expertsNs: Float64Array; normNs: Float64Array; communicationNs: Float64Array; otherNs: Float64Array };
  typicalRow: number;
  kernels: { name: import("../core/wire").TextColumn; part: import("../core/wire").TextColumn; durNs: Float64Array; slice: Int32Array };
  arithmetic: Arithmetic | null;
  differing: Array<Difference>;
}

export interface Difference {
  layers: Array<number>;
  changeNs: number;
  change: number;
  reason: string;
  name: string;
}

declare module "../core/source" {
  interface Questions {
    layer_lane: [Record<string, never>, LayerLane];
    layers: [{ step: number | null; kind: string | null }, Layers];
  }
}
