/** The explorer: a header, the timeline, and tabs of linked panels. */

import type { Panel } from "../core/panel";
import { mountTabs } from "../core/tabs";
import { mountTimeline } from "../timeline";
import { captureFacts, titled } from "./header";
import { TABS } from "./tabs";
import "./explorer.css";

export const mountTimelineAlone = titled(mountTimeline, captureFacts);

export const mountExplorer: Panel = (root, context) => {
  root.dataset.npulens = "explorer";
  mountTimelineAlone(root, context);
  mountTabs(root, context.store.tab, TABS, context);
};
