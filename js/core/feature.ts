/** What a feature adds to the views of a profile. `js/features.ts` lists them. */

import type { PanelContext } from "./panel";
import type { ComputedInPage, Questions, Source } from "./source";
import type { Span } from "./span";
import type { Store } from "./store";
import type { Tab } from "./tabs";

/**
 * Called once for each view. The function that it returns gives a lit-html template, and runs again
 * whenever a signal that it read changes.
 */
export type Part<Arguments extends unknown[] = []> = (
  context: PanelContext,
) => (...given: Arguments) => unknown;

/** Makes the state that a feature's parts share, once for each view. */
export function oncePerView<T>(make: (context: PanelContext) => T): (context: PanelContext) => T {
  const made = new WeakMap<Store, T>();
  return (context) => {
    if (!made.has(context.store)) made.set(context.store, make(context));
    return made.get(context.store) as T;
  };
}

/** Where times are, in pixels from the left edge of the timeline's plot. */
export interface TimeAxis {
  /** What is in sight, even during a gesture. */
  window: Span;
  nsPerPx: number;
  /** At least a pixel wide, and cut off a little outside the plot. */
  extent(span: Span): [leftPx: number, rightPx: number];
}

export interface Key {
  /** Each is an `event.key` in lower case. */
  actions: Record<string, (context: PanelContext) => void>;
  help: [keys: string, effect: string];
}

/** Where things are in one scrolling list of the timeline's lanes, in the overlay's pixels. */
export interface LaneGeometry extends TimeAxis {
  /** Undefined if the lane is hidden, folded away or in the other list. */
  rowOf(track: number, depth: number): { topPx: number; heightPx: number } | undefined;
}

export interface Feature {
  /** The id of its tab, and the `_kind` of its Python widget. */
  id: string;
  /** A tab of the explorer, and a widget of its own. */
  panel?: Omit<Tab<PanelContext>, "id"> & {
    /** Whether the explorer should open on this tab. The first feature to say so wins. */
    opensFirst?(store: Store): boolean;
  };
  /** Above the timeline: after the profile's name, before the Save button, and on a line below. */
  header?: { start?: Part; end?: Part; below?: Part };
  /** SVG over the timeline's lanes, under the selection's outlines. */
  overlay?: Part<[lanes: LaneGeometry]>;
  /** A row under the ruler that never scrolls away. Its first child is an `npl-corner`. */
  strip?: Part<[axis: TimeAxis]>;
  /** A line under the timeline's lanes. */
  footer?: Part;
  /** The timeline takes these keys, and lists them in its help. */
  keys?: Key[];
  /** Answers the questions declared `computed_in_page`. They may ask `page` recorded ones. */
  inPage?: {
    [Q in keyof ComputedInPage]?: (args: Questions[Q][0], page: Source) => Promise<Questions[Q][1]>;
  };
}
