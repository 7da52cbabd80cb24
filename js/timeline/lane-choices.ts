/** Which lanes there are, and which of them the user has collapsed, hidden, pinned or filtered. */

import { computed, signal } from "@preact/signals-core";
import { indexBelow, isText, listOf, withFields } from "../core/checks";
import type { Counter, Summary, Track, TrackKind } from "../core/source";

/** A track, or a counter's series. For a counter, `firstRow` is its row among the counters. */
export type LaneTrack = Omit<Track, "kind"> & { kind: TrackKind | "counter"; counter?: Counter };

/** Stored in saved pages. Tracks are ids, and folded processes are pids. */
export interface Choices {
  collapsed: number[];
  hidden: number[];
  pinned: number[];
  folded: string[];
}

const isIds = listOf(indexBelow());
export const isChoices = withFields({
  collapsed: isIds,
  hidden: isIds,
  pinned: isIds,
  folded: listOf(isText),
});

export const KIND_LABELS: Partial<Record<LaneTrack["kind"], string>> = {
  host_ops: "ops",
  python_frames: "Python",
  task_queue: "queue",
  runtime: "runtime",
  device_annotation: "ranges",
};

/** Lanes that matter less to someone looking for ops to fuse. */
function startsCollapsed(track: LaneTrack): boolean {
  return (
    ["python_frames", "runtime", "device_annotation"].includes(track.kind) && track.rowCount > 1
  );
}

function counterTrack(counter: Counter, row: number, id: number): LaneTrack {
  const { process, name, series } = counter;
  // A series often repeats the end of its counter's name and adds a unit: `Read(MB/s)`.
  const [word] = series.split("(");
  const added = series === "value" ? "" : name.endsWith(word) ? series.slice(word.length) : series;
  const thread = `${name} ${added}`.trim();
  const place = { id, pid: `counters/${process}`, firstRow: row, rowCount: 1, device: null };
  return { ...place, process, thread, kind: "counter", counter };
}

export class LaneChoices {
  readonly tracks: LaneTrack[];
  readonly choices;
  readonly filter = signal("");

  readonly listed = computed(() => {
    const hidden = new Set(this.choices.value.hidden);
    return this.tracks.filter((track) => !hidden.has(track.id) && this.passesFilter(track));
  });

  readonly pinned = computed(() => this.choices.value.pinned.map((id) => this.tracks[id]));

  constructor({ tracks, counters }: Pick<Summary, "tracks" | "counters">) {
    const series = counters.map((counter, row) => counterTrack(counter, row, tracks.length + row));
    this.tracks = [...tracks, ...series];
    this.choices = signal<Choices>({
      collapsed: tracks.filter(startsCollapsed).map((track) => track.id),
      hidden: [],
      pinned: [],
      folded: [...new Set(series.map((track) => track.pid))],
    });
  }

  has<K extends keyof Choices>(list: K, item: Choices[K][number]): boolean {
    return (this.choices.value[list] as unknown[]).includes(item);
  }

  set<K extends keyof Choices>(
    list: K,
    item: Choices[K][number],
    isIn = !this.has(list, item),
  ): void {
    if (this.has(list, item) === isIn) return;
    const others = (this.choices.value[list] as unknown[]).filter((other) => other !== item);
    this.choices.value = { ...this.choices.value, [list]: isIn ? [...others, item] : others };
  }

  showHidden(): void {
    this.choices.value = { ...this.choices.value, hidden: [] };
  }

  /** Undoes whatever keeps a lane's slices out of sight. */
  expose(id: number): void {
    this.set("collapsed", id, false);
    this.set("hidden", id, false);
    this.set("folded", this.tracks[id].pid, false);
    if (!this.passesFilter(this.tracks[id])) this.filter.value = "";
  }

  private passesFilter({ process, thread, kind }: LaneTrack): boolean {
    const name = `${process} ${thread} ${KIND_LABELS[kind] ?? ""}`.toLowerCase();
    const words = this.filter.value.toLowerCase().split(/\s+/);
    return words.every((word) => name.includes(word));
  }
}
