/** The explorer: a header, the timeline, and tabs of linked panels. */

import { addChild, show } from "../core/lifetime";
import type { Panel } from "../core/panel";
import { mountTabs } from "../core/tabs";
import { mountTimeline } from "../timeline";
import { header, notices } from "./header";
import { TABS } from "./tabs";
import "./explorer.css";

export const mountTimelineAlone: Panel = (root, context) => {
  const { store, lifetime } = context;
  show(lifetime, addChild(root, "npl-bar npl-header"), () => header(store));
  show(lifetime, addChild(root, "npl-notices"), () => notices(store));
  mountTimeline(root, context);
};

export const mountExplorer: Panel = (root, context) => {
  root.dataset.npulens = "explorer";
  mountTimelineAlone(root, context);
  mountTabs(root, context.store.tab, TABS, context);
};
