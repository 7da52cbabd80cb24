// Written by `make questions` from views/cluster. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    arrivals: [{ collective: number; alignOn: "collectives" | "recorded" | number }, import("./model").Arrivals];
    stack: [{ ranks: Array<number>; alignOn: "collectives" | "recorded" | number }, import("../core/source").Summary | null];
    waits: [{ alignOn: "collectives" | "recorded" | number }, import("./model").Waits];
  }
}
