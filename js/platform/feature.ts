import type { Feature } from "../core/feature";
import { mountPlatform } from ".";
import { sumSavedMetrics } from "./metrics";
import { headerChip } from "./picker";

export const platformFeature = {
  id: "platform",
  panel: { label: () => "Platform", mount: mountPlatform, tall: true },
  header: {
    start:
      ({ store }) =>
      () =>
        headerChip(store),
  },
  inPage: {
    metrics: async (request, page) =>
      sumSavedMetrics(request, await page.ask("metrics_of_each", {})),
  },
} satisfies Feature;
