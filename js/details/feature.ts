import type { Feature } from "../core/feature";
import { mountDetails } from ".";

export const detailsFeature = {
  id: "details",
  panel: { label: () => "Details", mount: mountDetails },
} satisfies Feature;
