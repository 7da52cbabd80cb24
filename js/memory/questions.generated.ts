// Written by `make questions` from views/memory. Do not edit.

export interface DeviceMemory {
  device: string;
  allocated: { timeNs: Float64Array; value: Float64Array };
  reserved: { timeNs: Float64Array; value: Float64Array };
  isThinned: boolean;
  allocations: { name: import("../core/wire").TextColumn; slice: Float64Array; bytes: Float64Array; startNs: Float64Array; endNs: Float64Array };
  allocationCount: number;
}

declare module "../core/source" {
  interface Questions {
    memory: [Record<string, never>, Array<DeviceMemory>];
  }
}
