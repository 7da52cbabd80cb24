// Written by `make questions` from views/reduce. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    explanation: [{ shape: string; axes: Array<number>; dtype: string }, import("./data").ExplanationOrError];
  }
}
