/** How a saved page answers the questions that have arguments. */

import type { Questions } from "../core/source";
import { sumSavedMetrics } from "../platform/metrics";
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

export const ANSWERERS: { [Q in keyof Questions]?: Answerer<Q> } = {
  block: async (request, saved) => answerBlock(request, await saved.slices()),
  details: answerDetails,
  extent: answerExtent,
  metrics: async (request, saved) => sumSavedMetrics(request, await saved.ask("metricsOfEach", {})),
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
