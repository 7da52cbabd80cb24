import type { Feature } from "../core/feature";
import { matchesTabLabel, mountMatches } from ".";

export const matchesFeature = {
  id: "matches",
  panel: {
    label: ({ store }) => matchesTabLabel(store),
    mount: mountMatches,
    opensFirst: () => true,
  },
} satisfies Feature;
