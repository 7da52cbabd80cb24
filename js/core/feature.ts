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

/** Where things are in one scrolling list of the timeline's lanes, in the overlay's pixels. */
export interface LaneGeometry {
  /** What is in sight, even during a gesture. */
  window: Span;
  /** At least a pixel wide, and cut off a little outside the plot. */
  extent(span: Span): [leftPx: number, rightPx: number];
  /** Undefined if the lane is hidden, folded away or in the other list. */
  rowOf(track: number, depth: number): { topPx: number; heightPx: number } | undefined;
}

export interface Feature {
  /** The id of its tab, and the `_kind` of its Python widget. */
  id: string;
  /** A tab of the explorer, and a widget of its own. */
  panel?: Omit<Tab<PanelContext>, "id"> & {
    /** Whether the explorer should open on this tab. The last feature to say so wins. */
    opensFirst?(store: Store): boolean;
  };
  /** Above the timeline: after the profile's name, before the Save button, and on a line below. */
  header?: { start?: Part; end?: Part; below?: Part };
  /** SVG over the timeline's lanes, under the selection's outlines. */
  overlay?: Part<[lanes: LaneGeometry]>;
  /** Answers the questions declared `computed_in_page`. They may ask `page` recorded ones. */
  inPage?: {
    [Q in keyof ComputedInPage]?: (args: Questions[Q][0], page: Source) => Promise<Questions[Q][1]>;
  };
}
