/** The timeline's own state, which its list of lanes and its pinned lanes share. No DOM here. */

import { computed, signal } from "@preact/signals-core";
import { groupBy } from "../core/group-by";
import type { Span } from "../core/span";
import type { Store } from "../core/store";
import { BlockCache } from "./blocks";
import { LaneChoices } from "./lane-choices";
import { Scale } from "./scale";

export const GUTTER_PX = 190;

export type DragMode = "pan" | "zoom" | "measure";

export class TimelineModel {
  readonly lanes: LaneChoices;
  readonly widthPx = signal(0);
  readonly dragMode = signal<DragMode>("pan");
  /** The span that a drag to zoom or to measure has covered so far. */
  readonly sweep = signal<Span | null>(null);
  readonly isHelpOpen = signal(false);
  /** Where the pointer is, if over the marks. Keys zoom around it and put markers at it. */
  pointerPx: number | null = null;

  /** Follows a gesture. */
  readonly scale = computed(() => new Scale(this.store.window.value, this.widthPx.value));

  readonly slices;
  readonly counters;
  /** The highlighted slices alone. */
  readonly hits = computed(() => {
    const query = this.store.search.query.value;
    return (
      query && new BlockCache((request) => this.store.source.ask("hits", { ...request, query }))
    );
  });

  readonly bandRows = computed(() => {
    const rows = new Map<number, number>();
    for (const { track, bandRow } of this.store.matches.found.value) {
      rows.set(track, Math.max(rows.get(track) ?? 0, bandRow + 1));
    }
    return rows;
  });

  readonly bands = computed(() =>
    groupBy(this.store.matches.found.value, ({ track, bandRow }) => `${track}/${-1 - bandRow}`),
  );

  constructor(readonly store: Store) {
    const { source, summary } = store;
    this.lanes = new LaneChoices(summary);
    this.slices = new BlockCache((request) => source.ask("block", request), summary.block);
    this.counters = new BlockCache((request) => source.ask("counters", request));
  }

  /** The time under the pointer, or else in the middle of the window. */
  get anchorNs(): number {
    return this.scale.value.toNs(this.pointerPx ?? this.widthPx.value / 2);
  }
}
