/** How a saved page answers the questions that have arguments. */

import type { Feature } from "../core/feature";
import type { ComputedInPage, Questions } from "../core/source";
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

type AnsweredBy<F> = F extends { inPage: infer Answers } ? keyof Answers : never;
/** So tsc fails if Python declares a question as computed in the page, and nothing computes it. */
type LeftByFeatures = Exclude<keyof ComputedInPage, AnsweredBy<(typeof FEATURES)[number]>>;

const FROM_SLICES: { [Q in LeftByFeatures]: Answerer<Q> } = {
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

export const ANSWERERS: { [Q in keyof Questions]?: Answerer<Q> } = Object.assign(
  {},
  FROM_SLICES,
  ...FEATURES.map(({ inPage }: Feature) => inPage),
);
