/** Every widget, by the `_kind` of its Python class. */

import "./core/base.css";
import { mountCluster } from "./cluster";
import { mountJobComparison } from "./cluster/comparison";
import { mountComparison } from "./comparison";
import type { Feature } from "./core/feature";
import type { MountView } from "./core/host";
import { alone, profileView } from "./core/profile-view";
import { mountExplorer, mountOpening, mountTimelineAlone } from "./explorer";
import { titled } from "./explorer/header";
import { FEATURES } from "./features";
import { mountGraph } from "./graph";
import { mountChip } from "./platform";
import { mountReduce } from "./reduce";

const panels = FEATURES.flatMap(({ id, panel }: Feature) =>
  panel ? [[id, profileView(titled(panel.tall ? panel.mount : alone(panel.mount)))]] : [],
);

// biome-ignore lint/suspicious/noExplicitAny: each view has its own kind of summary
export const VIEWS: Record<string, MountView<any>> = {
  ...Object.fromEntries(panels),
  explorer: profileView(mountExplorer),
  timeline: profileView(mountTimelineAlone),
  opening: profileView(mountOpening),
  comparison: mountComparison,
  cluster: mountCluster,
  job_comparison: mountJobComparison,
  chip: mountChip,
  graph: mountGraph,
  reduce: mountReduce,
};
