/** Makes a widget of a panel that shows a profile. */

import { isPositive, isQuery, isTimes, isWindow, recordOf, selectionIn } from "./checks";
import { type Binding, type MountView, mirror } from "./host";
import { keepKeyboard } from "./keyboard";
import { addChild } from "./lifetime";
import type { Panel } from "./panel";
import { scopeBinding } from "./scope";
import type { Query } from "./search";
import type { Summary } from "./source";
import { rounded } from "./span";
import { type Selection, Store } from "./store";
import { followTheme } from "./theme";

/** The element of a view: styled, themed, and deaf to the notebook's shortcuts. */
export function addRoot(parent: HTMLElement, lifetime: AbortSignal) {
  const root = addChild(parent, "npulens");
  keepKeyboard(root, lifetime);
  lifetime.addEventListener("abort", () => root.remove());
  return { root, theme: followTheme(root, lifetime) };
}

/** A panel that is a tab in the explorer, with a height of its own. */
export function alone(panel: Panel): Panel {
  return (root, context) => panel(addChild(root, "npl-alone"), context);
}

export function selectionBinding(store: Store): Binding<Selection | null> {
  return {
    fits: selectionIn(store.summary),
    read: () => store.selection.value,
    write: (selection) => store.adopt(selection),
  };
}

export function queryBinding({ search }: Store): Binding<Query | null> {
  return { fits: isQuery, read: () => search.query.value, write: (query) => search.start(query) };
}

export function profileView(panel: Panel): MountView<Summary> {
  return (parent, { summary, source, bind, features, lifetime }) => {
    const store = new Store(summary, source, lifetime);
    bind<[number, number]>("window", {
      fits: isWindow,
      read: () => rounded(store.settledWindow.value),
      write: ([startNs, endNs]) => store.zoomTo({ startNs, endNs }),
    });
    // First, since a range that is selected becomes the scope.
    bind("_scope", scopeBinding(store));
    bind("_selected", selectionBinding(store));
    bind("_query", queryBinding(store));
    bind("markers", mirror(store.markers, isTimes));
    bind("_chip_id", store.chips.binding);
    bind("ceilings", mirror(store.chips.overrides, recordOf(isPositive)));
    const { root, theme } = addRoot(parent, lifetime);
    panel(root, { store, theme, bind, features, lifetime });
  };
}
