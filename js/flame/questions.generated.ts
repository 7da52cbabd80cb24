// Written by `make questions` from views/flame. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    flame: [{ grouping: string; scope: import("../core/groupings").Scope }, import("../core/groupings").Flame];
  }
  interface ComputedInPage {
    flame: true;
  }
}
