/** One scrolling list of lanes, and the scene of marks that it should show. No DOM here. */

import { computed, type ReadonlySignal, signal } from "@preact/signals-core";
import { padded } from "../core/span";
import { MOST_FOCUSED, type Selection } from "../core/store";
import type { LaneTrack } from "./lane-choices";
import { type Box, LaneLayout, type Row, within } from "./lanes";
import { bandMarks, counterMarks, type Mark, markAt, sliceMarks } from "./marks";
import type { TimelineModel } from "./model";
import { Scale } from "./scale";

/** How much is drawn beyond each side of the window, for a pan to uncover. */
export const OVERSCAN_SHARE = 0.5;
const OVERSCAN_PX = 240;
const MERGE_BELOW_PX = 2;
const REACH_PX = 3;

export interface SceneRow extends Row {
  marks: Mark[];
  /** Null unless something is highlighted, in which case the other marks are dimmed. */
  hits: Mark[] | null;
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

export interface Viewport {
  heightPx: ReadonlySignal<number>;
  scrollTop: ReadonlySignal<number>;
}

export class Pane {
  readonly hover = signal<Hit | null>(null);

  readonly layout = computed(() => {
    const { choices, filter } = this.model.lanes;
    // A lane that the user asked for by name should not hide in a folded process.
    const folded = new Set(filter.value ? [] : choices.value.folded);
    return new LaneLayout(this.tracks.value, {
      collapsed: new Set(choices.value.collapsed),
      folded: this.isPinned ? null : folded,
      bandRows: this.model.bandRows.value,
    });
  });

  // In steps, so that a short scroll draws nothing anew.
  private readonly drawnTopPx = computed(
    () => Math.max(Math.round(this.viewport.scrollTop.value / OVERSCAN_PX) - 1, 0) * OVERSCAN_PX,
  );

  /** The part of the content that is drawn: what is in sight, and some above and below. */
  readonly drawn = computed<Box>(() => {
    const topPx = this.drawnTopPx.value;
    const wantedPx = this.viewport.heightPx.value + 2 * OVERSCAN_PX;
    return {
      topPx,
      heightPx: Math.max(Math.min(wantedPx, this.layout.value.heightPx - topPx), 10),
    };
  });

  constructor(
    readonly model: TimelineModel,
    readonly tracks: ReadonlySignal<LaneTrack[]>,
    readonly viewport: Viewport,
    readonly isPinned: boolean,
  ) {}

  /** Also asks for finer data if it is needed. Its arrival changes a signal that this reads. */
  scene(): Scene {
    const { model } = this;
    const scale = new Scale(model.store.settledWindow.value, model.widthPx.value);
    const span = padded(scale.window, OVERSCAN_SHARE);
    const resolutionNs = scale.nsPerPx * MERGE_BELOW_PX;
    const rows = within(this.layout.value.rows, this.drawn.value);
    const hits = model.hits.value;
    const numberOf = (row: Row) => row.lane.track.firstRow + row.depth;
    const request = (isCounter: boolean) => {
      const wanted = rows.filter((row) => row.depth >= 0 && !row.lane.track.counter !== isCounter);
      return { ...span, resolutionNs, rows: wanted.map(numberOf) };
    };
    const slicesIn = (cache: typeof model.slices, row: Row) => {
      const marks = cache.marks(numberOf(row), span);
      return marks ? sliceMarks(marks, numberOf(row), span, resolutionNs) : [];
    };
    const fill = (row: Row): SceneRow => {
      if (row.lane.track.counter) {
        const samples = model.counters.marks(numberOf(row), span);
        const marks = samples ? counterMarks(samples, numberOf(row), span, resolutionNs) : [];
        return { ...row, marks, hits: null };
      }
      if (row.depth < 0) {
        const matches = model.bands.value.get(`${row.lane.track.id}/${row.depth}`) ?? [];
        return { ...row, marks: bandMarks(matches, span, resolutionNs), hits: hits && [] };
      }
      return { ...row, marks: slicesIn(model.slices, row), hits: hits && slicesIn(hits, row) };
    };
    const areSharp = [
      model.slices.ensure(request(false)),
      model.counters.ensure(request(true)),
      hits?.ensure(request(false)) ?? true,
    ];
    return { ...this.drawn.value, scale, isSharp: areSharp.every(Boolean), rows: rows.map(fill) };
  }
}

/** The marks of a selection that is too large for `store.focus` to hold all of it. */
export function selectedMarks(scene: Scene | null, selection: Selection | null): Hit[] {
  if (!scene || selection?.kind !== "slices" || selection.ids.length <= MOST_FOCUSED) return [];
  const ids = new Set(selection.ids);
  return scene.rows
    .filter((row) => row.depth >= 0 && !row.lane.track.counter)
    .flatMap((row) => row.marks.filter((mark) => ids.has(mark.id)).map((mark) => ({ row, mark })));
}

export function hitTest(scene: Scene, scale: Scale, xPx: number, yPx: number): Hit | null {
  const [row] = within(scene.rows, { topPx: yPx, heightPx: 0 });
  if (!row) return null;
  const find = (marks: Mark[]) => markAt(marks, scale.toNs(xPx), scale.nsPerPx * REACH_PX);
  const mark = find(row.hits ?? []) ?? find(row.marks);
  return mark ? { row, mark } : null;
}
