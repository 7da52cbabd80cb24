/** Every widget, by the `_kind` of its Python class. */

import "./core/base.css";
import { mountCluster } from "./cluster";
import { mountComparison } from "./comparison";
import type { MountView } from "./core/host";
import { alone, profileView } from "./core/profile-view";
import { mountDetails } from "./details";
import { mountExplorer, mountTimelineAlone } from "./explorer";
import { titled } from "./explorer/header";
import { mountFlame } from "./flame";
import { mountGraph } from "./graph";
import { mountMatches } from "./matches";
import { mountMemory } from "./memory";
import { mountOperators } from "./operators";
import { mountChip, mountPlatform } from "./platform";
import { mountReduce } from "./reduce";
import { mountRoofline } from "./roofline";

// biome-ignore lint/suspicious/noExplicitAny: each view has its own kind of summary
export const VIEWS: Record<string, MountView<any>> = {
  explorer: profileView(mountExplorer),
  comparison: mountComparison,
  cluster: mountCluster,
  chip: mountChip,
  platform: profileView(titled(mountPlatform)),
  roofline: profileView(titled(mountRoofline)),
  graph: mountGraph,
  reduce: mountReduce,
  timeline: profileView(mountTimelineAlone),
  matches: profileView(titled(alone(mountMatches))),
  details: profileView(titled(alone(mountDetails))),
  operators: profileView(titled(alone(mountOperators))),
  flame: profileView(titled(alone(mountFlame))),
  memory: profileView(titled(alone(mountMemory))),
};
