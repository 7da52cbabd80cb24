/** Keyboard control, and the card that explains it. No key pressed in a view reaches the notebook. */

import { html, nothing } from "lit-html";
import type { Key } from "../core/feature";
import type { PanelContext } from "../core/panel";
import { showWholeProfile } from "../core/scope";
import { lengthNs, scaled, shifted } from "../core/span";
import { stepThroughMatches } from "../matches/toolbar";
import type { TimelineModel } from "./model";
import { addMarker } from "./ruler-bar";
import { toggleFullWindow } from "./toolbar";

const PAN_SHARE = 0.12;
const ZOOM_FACTOR = 1.35;

type Action = (model: TimelineModel, root: HTMLElement) => void;

const pan =
  (share: number): Action =>
  ({ store }) =>
    store.nudge(shifted(store.window.value, lengthNs(store.window.value) * share));

const zoom =
  (factor: number): Action =>
  ({ store, anchorNs }) =>
    store.nudge(scaled(store.window.value, factor, anchorNs));

const walk =
  (to: "parent" | "child" | "previous" | "next"): Action =>
  ({ store }) => {
    const focus = store.focus.value;
    const id = focus?.records[0][to] ?? null;
    if (focus && id !== null) store.stepToSlice(focus.place(id));
    // With nothing selected, an arrow starts from the first slice, so that no mouse is needed.
    else if (!store.selection.value) store.adopt({ kind: "slice", id: 0 });
  };

/** Backs out of one thing at a time. */
const dismiss: Action = ({ store, isHelpOpen }, root) => {
  if (isHelpOpen.value) isHelpOpen.value = false;
  else if (store.selection.value) store.select(null);
  else if (store.search.query.value) store.search.start(null);
  else if (root.popover) toggleFullWindow(root);
};

const startSearch: Action = ({ store }, root) => {
  // A highlighted group takes the place of the search box.
  const query = store.search.query.value;
  if (query && !("text" in query)) store.search.start(null);
  const box = root.querySelector<HTMLInputElement>(".npl-search");
  box?.focus();
  box?.select();
};

const ACTIONS: Record<string, Action> = {
  w: zoom(1 / ZOOM_FACTOR),
  s: zoom(ZOOM_FACTOR),
  a: pan(-PAN_SHARE),
  d: pan(PAN_SHARE),
  f: ({ store }) => store.fitSelection(),
  0: ({ store }) => showWholeProfile(store),
  z: ({ store }) => store.history.move(-1),
  y: ({ store }) => store.history.move(1),
  m: ({ store, anchorNs }) => addMarker(store, anchorNs),
  "[": ({ store }) => stepThroughMatches(store, -1),
  "]": ({ store }) => stepThroughMatches(store, 1),
  "/": startSearch,
  "?": ({ isHelpOpen }) => {
    isHelpOpen.value = !isHelpOpen.value;
  },
  arrowup: walk("parent"),
  arrowdown: walk("child"),
  arrowleft: walk("previous"),
  arrowright: walk("next"),
  escape: dismiss,
};

const TEXT_FIELDS = "input:not([type=checkbox]), textarea";

const HELP = [
  ["W S, Ctrl+wheel", "Zoom in and out"],
  ["A D, drag, Shift+wheel", "Pan"],
  ["Drag the ruler, Alt+drag", "Zoom to a span"],
  ["Shift+drag", "Measure a range"],
  ["Click a band", "Zoom to that match"],
  ["F, double-click", "Fit the selection"],
  ["0", "Show the whole profile"],
  ["Z Y", "Undo and redo a zoom"],
  ["↑ ↓ ← →", "Parent, child, neighbours"],
  ["[ ]", "Previous and next match"],
  ["/, then Enter or Shift+Enter", "Search, and step through hits"],
  ["M", "Put a marker at the pointer"],
  ["Esc", "Clear the selection, then the search"],
];

export function helpCard({ isHelpOpen }: TimelineModel, added: Key[]) {
  if (!isHelpOpen.value) return nothing;
  return html`<div class="npl-help npl-facts" role="dialog" aria-label="Keys">
    ${[...HELP, ...added.map(({ help }) => help)].map(([keys, effect]) => html`<b>${keys}</b><span>${effect}</span>`)}
  </div>`;
}

export function listenForKeys(
  root: HTMLElement,
  model: TimelineModel,
  added: Key[],
  context: PanelContext,
) {
  const actions = { ...ACTIONS };
  for (const [key, run] of added.flatMap((each) => Object.entries(each.actions))) {
    actions[key] = () => run(context);
  }
  const onKey = (event: KeyboardEvent) => {
    const target = event.target as HTMLElement;
    if (target.matches(event.key === "/" ? TEXT_FIELDS : `select, ${TEXT_FIELDS}`)) return;
    const key = event.key.toLowerCase();
    const isUndo = (event.ctrlKey || event.metaKey) && (key === "z" || key === "y");
    if (!isUndo && (event.ctrlKey || event.metaKey || event.altKey)) return;
    const isForPanel =
      key.startsWith("arrow") && target !== root && !target.closest(".npl-timeline");
    const action = actions[key === "z" && event.shiftKey ? "y" : key];
    if (!action || isForPanel) return;
    event.preventDefault();
    action(model, root);
  };
  root.addEventListener("keydown", onKey, { signal: context.lifetime });
}
