// Written by `make questions` from views/memory. Do not edit.

export {};

declare module "../core/source" {
  interface Questions {
    memory: [Record<string, never>, Array<import("./usage").DeviceMemory>];
  }
}
