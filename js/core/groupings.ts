/** Statistics over groups of slices. `views/core/groupings.py` answers. */

import { type ReadonlySignal, type Signal, signal } from "@preact/signals-core";
import { latestAnswer } from "./answer";
import { watch } from "./lifetime";
import type { PanelContext } from "./panel";
import type { Questions } from "./source";
import type { Span } from "./span";

/** The part of the profile that statistics cover. A step owns the kernels that it launched. */
export interface Scope extends Span {
  isStep: boolean;
}

export interface GroupingRequest {
  /** Such as `ops/name`, `kernels/shape` or `flame/modules`. */
  grouping: string;
  scope: Scope;
}

export const MEASURES = [
  "count",
  "totalNs",
  "selfNs",
  "deviceNs",
  "share",
  "meanNs",
  "p50Ns",
  "p90Ns",
  "p99Ns",
  "maxNs",
] as const;

export type Measure = (typeof MEASURES)[number];

export type Table = Questions["table"][1];
export type Histogram = Questions["histogram"][1];
export type Flame = Questions["flame"][1];
export type FlameNodes = Flame["nodes"];

/** A panel's chosen group. It follows the slice selected in the timeline, and the panel may set it. */
export function codeOfSelection(
  { store, lifetime }: PanelContext,
  grouping: ReadonlySignal<string>,
): Signal<number | null> {
  const code = signal<number | null>(null);
  const found = latestAnswer(lifetime, () => {
    const selection = store.selection.value;
    if (selection?.kind !== "slice") return null;
    return store.source.ask("code", { grouping: grouping.value, id: selection.id });
  });
  watch(lifetime, () => {
    void grouping.value;
    code.value = null;
  });
  watch(lifetime, () => {
    if (found.value !== null) code.value = found.value;
  });
  return code;
}
