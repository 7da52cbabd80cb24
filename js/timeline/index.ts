/** The flame timeline. */

import { computed, untracked } from "@preact/signals-core";
import { orNull } from "../core/checks";
import { addChild, show, watch } from "../core/lifetime";
import { remember } from "../core/options";
import type { Panel } from "../core/panel";
import { rounded, sameSpan } from "../core/span";
import { helpCard, listenForKeys } from "./keys";
import type { Choices } from "./lane-choices";
import { isChoices } from "./lane-choices";
import { GUTTER_PX, TimelineModel } from "./model";
import { timeAxis } from "./overlay";
import { mountOverview } from "./overview";
import { mountPane } from "./pane";
import { listenToWheel } from "./pointer";
import { ruler as tickMarks } from "./ruler";
import { mountRuler } from "./ruler-bar";
import { DRAG_MODES, mountToolbar } from "./toolbar";
import "./timeline.css";
import "./lanes.css";

/** Adds the timeline to `root`, the element of the whole view, and takes that element's keys. */
export const mountTimeline: Panel = (root, context) => {
  const { store, bind, lifetime } = context;
  const timeline = addChild(root, "npl-timeline");
  timeline.dataset.npulens = "timeline";
  timeline.tabIndex = 0;
  timeline.ariaLabel = "Flame timeline. Press ? for keys.";
  timeline.style.setProperty("--npl-gutter", `${GUTTER_PX}px`);

  const model = new TimelineModel(store);
  const { choices } = model.lanes;
  const defaults = choices.peek();
  bind<Choices | null>("_lanes", {
    fits: orNull(isChoices),
    read: () => (choices.value === defaults ? null : choices.value),
    write(saved) {
      choices.value = saved ?? defaults;
    },
  });
  remember(context, "timeline", {
    drag: [model.dragMode, Object.keys(DRAG_MODES)],
    lanes: model.lanes.filter,
  });
  const ruler = computed(() => tickMarks(model.scale.value));
  mountToolbar(addChild(timeline, "npl-bar npl-toolbar"), root, model, lifetime);
  mountOverview(addChild(timeline, "npl-overview"), model, lifetime);
  mountRuler(addChild(timeline, "npl-ruler"), model, ruler, lifetime);
  for (const draw of context.features.flatMap(({ strip }) => strip?.(context) ?? [])) {
    show(lifetime, addChild(timeline, "npl-feature-strip"), () =>
      draw(timeAxis(model.scale.value)),
    );
  }
  const overlays = context.features.flatMap(({ overlay }) => overlay?.(context) ?? []);
  const pinned = mountPane(timeline, { model, ruler, overlays, isPinned: true }, context);
  const listed = mountPane(timeline, { model, ruler, overlays, isPinned: false }, context);
  for (const draw of context.features.flatMap(({ footer }) => footer?.(context) ?? [])) {
    show(lifetime, addChild(root, "npl-bar npl-footer"), draw);
  }
  const keys = context.features.flatMap((feature) => feature.keys ?? []);
  show(lifetime, addChild(root, ""), () => helpCard(model, keys));
  listenToWheel(timeline, model, lifetime);
  listenForKeys(root, model, keys, context);

  watch(lifetime, () => {
    const target = store.reveal.value;
    if (!target) return;
    untracked(() => model.lanes.expose(target.track));
    // After the batch that asked, so that an expanded lane has its height.
    queueMicrotask(() => listed.scrollTo(target));
  });

  watch(lifetime, () => {
    const window = store.window.value;
    const isDone = [pinned, listed].every(
      ({ painted, isFinished }) =>
        isFinished.value && painted.value && sameSpan(painted.value.scale.window, window),
    );
    if (isDone) {
      store.hasPainted.value = true;
      [timeline.dataset.startNs, timeline.dataset.endNs] = rounded(window).map(String);
    } else {
      delete timeline.dataset.startNs;
      delete timeline.dataset.endNs;
    }
  });
};
