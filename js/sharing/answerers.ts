/** How a saved page answers the questions that have arguments. */

import type { Feature } from "../core/feature";
import type { Questions } from "../core/source";
import { FEATURES } from "../features";
import { answerBlock } from "./block";
import { answerDetails, answerExtent } from "./details";
import { answerCode, answerFlame, answerHistogram, answerTable } from "./groupings";
import type { SavedView } from "./saved-view";
import { answerHit, answerHits } from "./search";

/** The message of an error that it throws is shown to the reader. */
export type Answerer<Q extends keyof Questions> = (
  args: Questions[Q][0],
  saved: SavedView,
) => Promise<Questions[Q][1]>;

type Answerers = { [Q in keyof Questions]?: Answerer<Q> };

const FROM_SLICES: Answerers = {
  block: async (request, saved) => answerBlock(request, await saved.slices()),
  details: answerDetails,
  extent: answerExtent,
  counters: async (request, saved) => ({
    ...request,
    marks: (await saved.ask("counter_overview", {})).marks,
  }),
  hit: answerHit,
  hits: answerHits,
  table: answerTable,
  histogram: answerHistogram,
  flame: answerFlame,
  code: answerCode,
};

export const ANSWERERS: Answerers = Object.assign(
  {},
  FROM_SLICES,
  ...FEATURES.map(({ inPage }: Feature) => inPage),
);
