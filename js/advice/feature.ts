import type { Feature } from "../core/feature";
import { mountAdvice } from ".";
import { breakdownStrip } from "./breakdown";
import { topFinding } from "./top-finding";

export const adviceFeature = {
  id: "advice",
  panel: {
    label: () => "Advice",
    mount: mountAdvice,
    // Matches come with the first picture, and most findings only after it.
    opensFirst: ({ summary }) =>
      summary.matchCount === summary.hiddenCount && summary.advice?.count !== 0,
  },
  header: {
    end:
      ({ store }) =>
      () =>
        breakdownStrip(store),
    below: topFinding,
  },
} satisfies Feature;
