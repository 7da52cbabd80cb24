import type { Feature } from "../core/feature";
import { mountAdvice } from ".";
import { breakdownStrip } from "./breakdown";

export const adviceFeature = {
  id: "advice",
  panel: {
    label: () => "Advice",
    mount: mountAdvice,
    opensFirst: ({ summary }) => Boolean(summary.advice?.count),
  },
  header: {
    end:
      ({ store }) =>
      () =>
        breakdownStrip(store),
  },
} satisfies Feature;
