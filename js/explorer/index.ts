/** The explorer: a header, the timeline, and tabs of linked panels. */

import type { Panel } from "../core/panel";
import { mountTimeline } from "../timeline";
import { timelineHeader, titled } from "./header";
import { mountFeatureTabs } from "./tabs";
import "./explorer.css";

export const mountTimelineAlone = titled(mountTimeline, timelineHeader);

export const mountExplorer: Panel = (root, context) => {
  root.dataset.npulens = "explorer";
  mountTimelineAlone(root, context);
  mountFeatureTabs(root, context);
};
