/** The features' panels, under the timeline. */

import { oneOf } from "../core/checks";
import type { Panel } from "../core/panel";
import { mountTabs } from "../core/tabs";

export const mountFeatureTabs: Panel = (root, context) => {
  const { store, features, bind } = context;
  const tabs = features.flatMap(({ id, panel }) => (panel ? [{ id, ...panel }] : []));
  const first = (tabs.find((tab) => tab.opensFirst?.(store)) ?? tabs[0]).id;
  store.tab.value = first;
  bind<string>("_tab", {
    fits: oneOf(["", ...tabs.map(({ id }) => id)]),
    read: () => (store.tab.value === first ? "" : store.tab.value),
    write(tab) {
      store.tab.value = tab || first;
    },
  });
  mountTabs(root, store.tab, tabs, context);
};
