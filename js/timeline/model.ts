/** The timeline's own state, and the scene of marks that follows from it. No DOM here. */

import { batch, computed, type ReadonlySignal, type Signal, signal } from "@preact/signals-core";
import type { Size } from "../core/lifetime";
import { padded } from "../core/span";
import type { Store } from "../core/store";
import { groupBy } from "../matches/list";
import { BlockCache } from "./blocks";
import { type Box, LaneLayout, type Row, startsCollapsed, within } from "./lanes";
import { bandMarks, type Mark, markAt, sliceMarks } from "./marks";
import { Scale } from "./scale";

export const GUTTER_PX = 190;
/** How much is drawn beyond each side of the window, for a pan to uncover. */
export const OVERSCAN_SHARE = 0.5;
const OVERSCAN_PX = 240;
const MERGE_BELOW_PX = 2;
const REACH_PX = 3;

export interface SceneRow extends Row {
  marks: Mark[];
}

export interface Scene extends Box {
  scale: Scale;
  rows: SceneRow[];
  /** False while some rows show coarser marks than the window deserves. */
  isSharp: boolean;
}

export interface Hit {
  row: Row;
  mark: Mark;
}

export function toggle<T>(set: Signal<ReadonlySet<T>>, item: T, isIn = !set.value.has(item)): void {
  if (set.value.has(item) === isIn) return;
  const changed = new Set(set.value);
  if (isIn) changed.add(item);
  else changed.delete(item);
  set.value = changed;
}

export class TimelineModel {
  readonly collapsed: Signal<ReadonlySet<number>>;
  readonly foldedProcesses = signal<ReadonlySet<string>>(new Set());
  readonly hover = signal<Hit | null>(null);
  private readonly blocks: BlockCache;

  private readonly widthPx = computed(() => Math.max(this.size.value.width - GUTTER_PX, 0));
  /** Follows a gesture. */
  readonly scale = computed(() => new Scale(this.store.window.value, this.widthPx.value));

  private readonly bandRows = computed(() => {
    const rows = new Map<number, number>();
    for (const { track, bandRow } of this.store.matches.all.value) {
      rows.set(track, Math.max(rows.get(track) ?? 0, bandRow + 1));
    }
    return rows;
  });

  private readonly bands = computed(() =>
    groupBy(this.store.matches.found.value, ({ track, bandRow }) => `${track}/${-1 - bandRow}`),
  );

  readonly layout = computed(() => {
    const choices = {
      collapsed: this.collapsed.value,
      foldedProcesses: this.foldedProcesses.value,
    };
    return new LaneLayout(this.store.summary.tracks, choices, this.bandRows.value);
  });

  // In steps, so that a short scroll draws nothing anew.
  private readonly drawnTopPx = computed(
    () => Math.max(Math.round(this.scrollTop.value / OVERSCAN_PX) - 1, 0) * OVERSCAN_PX,
  );

  /** The part of the content that is drawn: what is in sight, and some above and below. */
  readonly drawn = computed<Box>(() => {
    const topPx = this.drawnTopPx.value;
    const wantedPx = this.size.value.height + 2 * OVERSCAN_PX;
    return {
      topPx,
      heightPx: Math.max(Math.min(wantedPx, this.layout.value.heightPx - topPx), 10),
    };
  });

  constructor(
    readonly store: Store,
    readonly size: ReadonlySignal<Size>,
    readonly scrollTop: ReadonlySignal<number>,
  ) {
    const { tracks, block } = store.summary;
    this.collapsed = signal(new Set(tracks.filter(startsCollapsed).map((track) => track.id)));
    this.blocks = new BlockCache(block, store.source);
  }

  /** Also asks for finer data if it is needed. Its arrival changes a signal that this reads. */
  scene(): Scene {
    const scale = new Scale(this.store.settledWindow.value, this.widthPx.value);
    const span = padded(scale.window, OVERSCAN_SHARE);
    const resolutionNs = scale.nsPerPx * MERGE_BELOW_PX;
    const rows = within(this.layout.value.rows, this.drawn.value);
    const numberOf = (row: Row) => row.lane.track.firstRow + row.depth;
    const sliceRows = rows.filter((row) => row.depth >= 0).map(numberOf);
    const marksOf = (row: Row) => {
      if (row.depth >= 0) {
        const { marks } = this.blocks.best(numberOf(row), span);
        return sliceMarks(marks, numberOf(row), span, resolutionNs);
      }
      const matches = this.bands.value.get(`${row.lane.track.id}/${row.depth}`) ?? [];
      return bandMarks(matches, span, resolutionNs);
    };
    return {
      ...this.drawn.value,
      scale,
      isSharp: this.blocks.ensure({ ...span, resolutionNs, rows: sliceRows }),
      rows: rows.map((row) => ({ ...row, marks: marksOf(row) })),
    };
  }

  expand(track: number): void {
    batch(() => {
      toggle(this.collapsed, track, false);
      toggle(this.foldedProcesses, this.store.summary.tracks[track].pid, false);
    });
  }
}

export function hitTest(scene: Scene, scale: Scale, xPx: number, yPx: number): Hit | null {
  const [row] = within(scene.rows, { topPx: yPx, heightPx: 0 });
  const mark = row && markAt(row.marks, scale.toNs(xPx), scale.nsPerPx * REACH_PX);
  return mark ? { row, mark } : null;
}
