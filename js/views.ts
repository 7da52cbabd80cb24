/** Every widget, by the `_kind` of its Python class. */

import "./core/base.css";
import type { MountView } from "./core/host";
import { alone, profileView } from "./core/profile-view";
import { mountDetails } from "./details";
import { mountExplorer, mountTimelineAlone } from "./explorer";
import { mountFlame } from "./flame";
import { mountMatches } from "./matches";
import { mountMemory } from "./memory";
import { mountOperators } from "./operators";
import { mountChip, mountPlatform } from "./platform";
import { mountRoofline } from "./roofline";

// biome-ignore lint/suspicious/noExplicitAny: each view has its own kind of summary
export const VIEWS: Record<string, MountView<any>> = {
  explorer: profileView(mountExplorer),
  chip: mountChip,
  platform: profileView(mountPlatform),
  roofline: profileView(mountRoofline),
  timeline: profileView(mountTimelineAlone),
  matches: profileView(alone(mountMatches)),
  details: profileView(alone(mountDetails)),
  operators: profileView(alone(mountOperators)),
  flame: profileView(alone(mountFlame)),
  memory: profileView(alone(mountMemory)),
};
