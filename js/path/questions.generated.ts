// Written by `make questions` from views/path. Do not edit.

export interface Diagnosis {
  overall: Verdict;
  steps: Array<Verdict>;
  warnings: Array<string>;
  path: PathBlock;
}

export interface Verdict {
  step: number | null;
  limit: string;
  sentence: string;
  causes: Array<CauseTime>;
}

export interface CauseTime {
  cause: string;
  durNs: number;
}

export interface PathBlock {
  startNs: number;
  endNs: number;
  resolutionNs: number;
  marks: { startNs: Float64Array; durNs: Float64Array; cause: import("../core/wire").TextColumn; slice: Int32Array; name: import("../core/wire").TextColumn; track: Int32Array };
}

declare module "../core/source" {
  interface Questions {
    diagnosis: [Record<string, never>, Diagnosis];
    path: [{ startNs: number; endNs: number }, PathBlock];
  }
}
