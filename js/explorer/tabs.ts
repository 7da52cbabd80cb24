/** The panels under the timeline. Each is mounted when it is first opened. */

import { mountAdvice } from "../advice";
import type { Panel } from "../core/panel";
import type { Store } from "../core/store";
import { mountDetails } from "../details";
import { mountFlame } from "../flame";
import { matchesTabLabel, mountMatches } from "../matches";
import { mountMemory } from "../memory";
import { mountOperators } from "../operators";
import { mountPlatform } from "../platform";
import { mountRoofline } from "../roofline";

interface Tab {
  id: string;
  label: (store: Store) => string;
  mount: Panel;
  /** For a diagram that needs more height than a table. */
  tall?: boolean;
}

export const TABS: Tab[] = [
  { id: "matches", label: matchesTabLabel, mount: mountMatches },
  { id: "advice", label: () => "Advice", mount: mountAdvice },
  { id: "details", label: () => "Details", mount: mountDetails },
  { id: "operators", label: () => "Operators", mount: mountOperators },
  { id: "flame", label: () => "Flame graph", mount: mountFlame },
  { id: "memory", label: () => "Memory", mount: mountMemory },
  { id: "platform", label: () => "Platform", mount: mountPlatform, tall: true },
  { id: "roofline", label: () => "Roofline", mount: mountRoofline, tall: true },
];
