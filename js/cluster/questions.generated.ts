// Written by `make questions` from views/cluster. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    arrivals: [{ collective: number; alignOn: "collectives" | "recorded" | number }, import("./data").Arrivals];
    links: [Record<string, never>, import("./data").Links];
    schedule: [{ ranks: Array<number>; alignOn: "collectives" | "recorded" | number }, import("./data").Schedule];
    stack: [{ ranks: Array<number>; alignOn: "collectives" | "recorded" | number }, import("../core/source").Summary | null];
    waits: [{ alignOn: "collectives" | "recorded" | number }, import("./data").Waits];
  }
}
