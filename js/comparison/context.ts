import type { ReadonlySignal, Signal } from "@preact/signals-core";
import type { Host } from "../core/host";
import type { Theme } from "../core/theme";
import type { AlignedRuns } from "./alignment";
import type { ComparisonSummary } from "./data";

export interface ComparisonContext extends Host<ComparisonSummary> {
  theme: ReadonlySignal<Theme>;
  tab: Signal<string>;
  runs: AlignedRuns;
}

export type ComparisonPanel = (element: HTMLElement, context: ComparisonContext) => void;
