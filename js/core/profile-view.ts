/** Makes a widget of a panel that shows a profile. */

import type { MountView } from "./host";
import { addChild } from "./lifetime";
import type { Panel } from "./panel";
import type { Summary } from "./source";
import { rounded } from "./span";
import { type Selection, Store } from "./store";
import { followTheme } from "./theme";

/** The element of a view: styled, themed, and deaf to the notebook's shortcuts. */
export function addRoot(parent: HTMLElement, lifetime: AbortSignal) {
  const root = addChild(parent, "npulens");
  root.dataset.lmSuppressShortcuts = "true";
  root.tabIndex = -1;
  lifetime.addEventListener("abort", () => root.remove());
  return { root, theme: followTheme(root, lifetime) };
}

export function profileView(panel: Panel): MountView<Summary> {
  return (parent, { summary, source, bind, lifetime }) => {
    const store = new Store(summary, source, lifetime);
    bind<[number, number]>("window", {
      read: () => rounded(store.settledWindow.value),
      write: ([startNs, endNs]) => store.zoomTo({ startNs, endNs }),
    });
    bind<Selection | null>("_selected", {
      read: () => store.selection.value,
      write: (selection) => store.select(selection),
    });
    store.chips.bindTo(bind);
    const { root, theme } = addRoot(parent, lifetime);
    panel(root, { store, theme, bind, lifetime });
  };
}
