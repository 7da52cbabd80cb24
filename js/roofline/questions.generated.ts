// Written by `make questions` from views/roofline. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    roofline: [Record<string, never>, import("./points").Roofline];
  }
}
