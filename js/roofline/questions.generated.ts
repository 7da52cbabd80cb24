// Written by `make questions` from views/roofline. Do not edit.

export interface Roofline {
  points: Array<Point>;
  groupsLeftOut: number;
  uncovered: Array<Uncovered>;
  whyEmpty: string | null;
}

export interface Point {
  opType: string;
  kind: string;
  dtype: string | null;
  shapes: string;
  kernels: number;
  durNs: number;
  timeShare: number;
  intensity: number;
  tflops: number;
  gbPerS: number;
  ceiling: string;
  assumption: string | null;
  busiestPipe: string | null;
  pipeShare: number | null;
  longest: Place;
}

export interface Place {
  id: number;
  track: number;
  depth: number;
  name: string;
  startNs: number;
  endNs: number;
}

export interface Uncovered {
  opType: string;
  timeShare: number;
}

declare module "../core/source" {
  interface Questions {
    roofline: [Record<string, never>, Roofline];
  }
}
