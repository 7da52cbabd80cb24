import type { Feature } from "../core/feature";
import { mountRoofline } from ".";

export const rooflineFeature = {
  id: "roofline",
  panel: { label: () => "Roofline", mount: mountRoofline, tall: true },
} satisfies Feature;
