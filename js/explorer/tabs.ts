/** The panels under the timeline. */

import { mountAdvice } from "../advice";
import type { PanelContext } from "../core/panel";
import type { Tab } from "../core/tabs";
import { mountDetails } from "../details";
import { mountFlame } from "../flame";
import { matchesTabLabel, mountMatches } from "../matches";
import { mountMemory } from "../memory";
import { mountOperators } from "../operators";
import { mountPlatform } from "../platform";
import { mountRoofline } from "../roofline";

export const TABS: Tab<PanelContext>[] = [
  { id: "matches", label: ({ store }) => matchesTabLabel(store), mount: mountMatches },
  { id: "advice", label: () => "Advice", mount: mountAdvice },
  { id: "details", label: () => "Details", mount: mountDetails },
  { id: "operators", label: () => "Operators", mount: mountOperators },
  { id: "flame", label: () => "Flame graph", mount: mountFlame },
  { id: "memory", label: () => "Memory", mount: mountMemory },
  { id: "platform", label: () => "Platform", mount: mountPlatform, tall: true },
  { id: "roofline", label: () => "Roofline", mount: mountRoofline, tall: true },
];
