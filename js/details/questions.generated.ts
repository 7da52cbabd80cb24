// Written by `make questions` from views/details. Do not edit.

export interface Extent {
  startNs: number;
  endNs: number;
}

declare module "../core/source" {
  interface Questions {
    details: [{ slices: Array<number> }, import("../core/source").Details];
    extent: [{ slices: Array<number> }, Extent];
  }
  interface ComputedInPage {
    details: true;
    extent: true;
  }
}
