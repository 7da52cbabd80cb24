import type { Feature } from "../core/feature";
import { mountFlame } from ".";

export const flameFeature = {
  id: "flame",
  panel: { label: () => "Flame graph", mount: mountFlame },
} satisfies Feature;
