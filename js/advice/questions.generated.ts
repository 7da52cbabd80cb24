// Written by `make questions` from views/advice. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    advice: [Record<string, never>, import("./findings").Advice];
  }
}
