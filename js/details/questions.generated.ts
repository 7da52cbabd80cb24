// Written by `make questions` from views/details. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    details: [{ slices: Array<number> }, import("../core/source").Details];
    extent: [{ slices: Array<number> }, import("../core/span").Span];
  }
  interface ComputedInPage {
    details: true;
    extent: true;
  }
}
