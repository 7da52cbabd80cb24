import type { Feature } from "../core/feature";
import { mountOperators } from ".";

export const operatorsFeature = {
  id: "operators",
  panel: { label: () => "Operators", mount: mountOperators },
} satisfies Feature;
