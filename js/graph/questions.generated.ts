// Written by `make questions` from views/graph. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    node_details: [{ page: number }, Array<import("./data").NodeDetails>];
    stage: [{ step: number | null; side: "before" | "after"; piece: number }, import("./data").StagePiece];
    whole_value: [{ index: number }, string];
  }
}
