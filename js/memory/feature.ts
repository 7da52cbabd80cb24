import type { Feature } from "../core/feature";
import { mountMemory } from ".";

export const memoryFeature = {
  id: "memory",
  panel: { label: () => "Memory", mount: mountMemory },
} satisfies Feature;
