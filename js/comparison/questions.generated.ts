// Written by `make questions` from views/comparison. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    changes: [{ of: "ops" | "kernels"; by: "name" | "type" | "core" | "shape"; time: "self" | "total" | "device" }, import("./data").ChangeTable];
    flame_changes: [{ over: "ops" | "modules" | "frames"; time: string }, Array<import("./data").NodeChange>];
  }
}
