/** Keyboard control. No key pressed inside the explorer reaches the notebook. */

import type { PanelContext } from "../core/panel";
import { hull, lengthNs, scaled, shifted } from "../core/span";
import type { Store } from "../core/store";
import { stepThroughMatches } from "../matches/toolbar";

const PAN_SHARE = 0.12;
const ZOOM_FACTOR = 1.35;

function pan(store: Store, share: number): void {
  store.nudge(shifted(store.window.value, lengthNs(store.window.value) * share));
}

function zoom(store: Store, factor: number): void {
  const window = store.window.value;
  const anchorNs = window.startNs + lengthNs(window) * (store.pointerShare ?? 0.5);
  store.nudge(scaled(window, factor, anchorNs));
}

function fitSelection(store: Store): void {
  if (store.focus.value) store.fit(hull(store.focus.value.selected));
}

function walk(store: Store, to: "parent" | "child" | "previous" | "next"): void {
  const focus = store.focus.value;
  const id = focus?.records[0][to] ?? null;
  if (focus && id !== null) store.stepToSlice(focus.place(id));
}

const ACTIONS: Record<string, (store: Store) => void> = {
  w: (store) => zoom(store, 1 / ZOOM_FACTOR),
  s: (store) => zoom(store, ZOOM_FACTOR),
  a: (store) => pan(store, -PAN_SHARE),
  d: (store) => pan(store, PAN_SHARE),
  f: fitSelection,
  0: (store) => store.zoomTo(store.whole),
  z: (store) => store.history.move(-1),
  y: (store) => store.history.move(1),
  "[": (store) => stepThroughMatches(store, -1),
  "]": (store) => stepThroughMatches(store, 1),
  arrowup: (store) => walk(store, "parent"),
  arrowdown: (store) => walk(store, "child"),
  arrowleft: (store) => walk(store, "previous"),
  arrowright: (store) => walk(store, "next"),
  escape: (store) => store.select(null),
};

export function listenForKeys(root: HTMLElement, { store, lifetime }: PanelContext): void {
  const onKey = (event: KeyboardEvent) => {
    event.stopPropagation();
    const target = event.target as HTMLElement;
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, select")) return;
    const isForPanel = event.key.startsWith("Arrow") && !target.closest(".npl-timeline");
    const action = ACTIONS[event.key.toLowerCase()];
    if (!action || isForPanel) return;
    event.preventDefault();
    action(store);
  };
  root.addEventListener("keydown", onKey, { signal: lifetime });
}
