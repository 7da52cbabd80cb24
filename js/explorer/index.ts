/** The explorer: a header, the timeline, and tabs of linked panels. */

import { untracked } from "@preact/signals-core";
import { html } from "lit-html";
import { addChild, show, watch } from "../core/lifetime";
import type { Panel, PanelContext } from "../core/panel";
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
  mountTabs(root, context);
};

function mountTabs(root: HTMLElement, context: PanelContext): void {
  const { store, lifetime } = context;
  const bar = addChild(root, "npl-tabs");
  bar.role = "tablist";
  show(lifetime, bar, () =>
    TABS.map(({ id, label }) => {
      const open = () => {
        store.tab.value = id;
      };
      return html`<button role="tab" aria-selected=${store.tab.value === id} @click=${open}
        >${label(store)}</button>`;
    }),
  );
  const body = addChild(root, "npl-tab-body");
  for (const tab of TABS) {
    const element = addChild(body, "npl-tab");
    element.role = "tabpanel";
    let isMounted = false;
    watch(lifetime, () => {
      element.hidden = store.tab.value !== tab.id;
      if (!element.hidden) body.classList.toggle("npl-tall", tab.tall === true);
      if (element.hidden || isMounted) return;
      isMounted = true;
      untracked(() => tab.mount(element, context));
    });
  }
}
