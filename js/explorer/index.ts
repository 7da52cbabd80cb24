/** The explorer: a header, the timeline, and tabs of linked panels. */

import { addChild } from "../core/lifetime";
import type { Panel } from "../core/panel";
import { mountTimeline } from "../timeline";
import { timelineHeader, titled } from "./header";
import { mountFeatureTabs } from "./tabs";
import "./explorer.css";

export const mountTimelineAlone = titled(mountTimeline, timelineHeader);

/** The start of a trace that is still loading. A verdict on a part would mislead, so it has none. */
export const mountOpening: Panel = (root, context) => {
  root.dataset.npulens = "opening";
  const notice = addChild(root, "npl-bar npl-header");
  notice.role = "status";
  notice.textContent = `Loading ${context.store.summary.capture.name}. This is only its start: the whole trace, the verdict and the panels will replace it.`;
  mountTimeline(root, { ...context, features: [] });
};

export const mountExplorer: Panel = (root, context) => {
  root.dataset.npulens = "explorer";
  mountTimelineAlone(root, context);
  mountFeatureTabs(root, context);
};
