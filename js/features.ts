/** The features of a profile's views, in the order of the explorer's tabs. */

import { adviceFeature } from "./advice/feature";
import type { Feature } from "./core/feature";
import { detailsFeature } from "./details/feature";
import { flameFeature } from "./flame/feature";
import { layersFeature } from "./layers/feature";
import { matchesFeature } from "./matches/feature";
import { memoryFeature } from "./memory/feature";
import { operatorsFeature } from "./operators/feature";
import { pathFeature } from "./path/feature";
import { platformFeature } from "./platform/feature";
import { rooflineFeature } from "./roofline/feature";
import { whatIfFeature } from "./what_if/feature";

export const FEATURES = [
  pathFeature,
  adviceFeature,
  matchesFeature,
  layersFeature,
  detailsFeature,
  operatorsFeature,
  flameFeature,
  memoryFeature,
  platformFeature,
  rooflineFeature,
  whatIfFeature,
] as const satisfies Feature[];
