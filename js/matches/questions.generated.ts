// Written by `make questions` from views/matches. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    matches: [{ offset: number }, import("../core/source").MatchColumns];
  }
}
