/** All matches of a profile, and the filtered, sorted view that the panel and the bands share. */

import { computed, signal } from "@preact/signals-core";
import type { MatchColumns, Source, Summary, Track } from "../core/source";
import { overlaps, type Span } from "../core/span";
import { distinctColors } from "../core/theme";
import { listAt, textAt } from "../core/wire";

export interface Match extends Span {
  /** The row in Python's `explorer.matches`. */
  index: number;
  api: string;
  ops: string;
  source: string | null;
  note: string | null;
  track: number;
  bandRow: number;
  slices: Int32Array;
  hostNs: number;
  deviceNs: number;
}

export interface MatchGroup {
  api: string;
  matches: Match[];
  /** The commonest sequence of ops. */
  ops: string;
  note: string | null;
  hostNs: number;
  deviceNs: number;
}

export type SortKey = "start" | "duration" | "device" | "process" | "thread" | "name" | "source";

export interface MatchFilter {
  api: string | null;
  text: string;
  span: Span | null;
}

function unpack(page: MatchColumns, offset: number): Match[] {
  return Array.from(page.track, (track, row) => ({
    index: offset + row,
    api: textAt(page.api, row) ?? "",
    ops: textAt(page.ops, row) ?? "",
    source: textAt(page.source, row),
    note: textAt(page.note, row),
    track,
    bandRow: page.bandRow[row],
    slices: listAt(page.slices, row),
    startNs: page.startNs[row],
    endNs: page.endNs[row],
    hostNs: page.hostNs[row],
    deviceNs: page.deviceNs[row],
  }));
}

const collator = new Intl.Collator("en", { numeric: true });

/** Ties stay in order of time. */
export function sorted(matches: Match[], key: SortKey, sign: 1 | -1, tracks: Track[]): Match[] {
  const value = {
    start: (match: Match) => match.startNs,
    duration: (match: Match) => match.hostNs,
    device: (match: Match) => match.deviceNs || 0,
    process: (match: Match) => tracks[match.track].process,
    thread: (match: Match) => tracks[match.track].thread,
    name: (match: Match) => match.ops,
    source: (match: Match) => match.source ?? "",
  }[key];
  const values = matches.map<string | number>(value);
  // Collating is slow, so only the few distinct texts are collated.
  const texts = [...new Set(values.filter((item) => typeof item === "string"))];
  const ranks = new Map(texts.sort(collator.compare).map((text, rank) => [text, rank]));
  const keys = values.map((item) => (typeof item === "string" ? (ranks.get(item) ?? 0) : item));
  const order = Array.from(matches.keys()).sort((a, b) => sign * (keys[a] - keys[b]));
  return order.map((row) => matches[row]);
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Ranked by device time, or by host time when there is none. */
export function groupByApi(matches: Match[]): MatchGroup[] {
  const groups = Array.from(
    groupBy(matches, (match) => match.api),
    ([api, members]) => {
      const forms = [...groupBy(members, (match) => match.ops).values()];
      const [commonest] = forms.reduce((most, form) => (form.length > most.length ? form : most));
      return {
        api,
        matches: members,
        ops: commonest.ops,
        note: commonest.note,
        hostNs: members.reduce((sum, match) => sum + match.hostNs, 0),
        deviceNs: members.reduce((sum, match) => sum + match.deviceNs, 0),
      };
    },
  );
  return groups.sort((a, b) => b.deviceNs - a.deviceNs || b.hostNs - a.hostNs);
}

export class MatchList {
  readonly all = signal<Match[]>([]);
  readonly filter = signal<MatchFilter>({ api: null, text: "", span: null });
  readonly sort = signal<{ key: SortKey; sign: 1 | -1 }>({ key: "start", sign: 1 });
  /** Resolves when every page has arrived. */
  readonly loaded: Promise<void>;

  private readonly text = computed(() => this.filter.value.text.trim().toLowerCase());
  private readonly span = computed(() => this.filter.value.span);
  private readonly api = computed(() => this.filter.value.api);

  /** Passing the text and time filters, in order of time. These are the timeline's bands. */
  readonly found = computed(() => {
    const [text, span] = [this.text.value, this.span.value];
    const has = (value: string | null) => value?.toLowerCase().includes(text);
    return this.all.value.filter(
      (match) =>
        (!span || overlaps(span, match)) &&
        (!text || has(match.api) || has(match.ops) || has(match.source) || has(match.note)),
    );
  });

  readonly groups = computed(() => groupByApi(this.found.value));

  /** The rows of the table: `found`, of the chosen API, in the chosen order. */
  readonly listed = computed(() => {
    const api = this.api.value;
    const matches = this.found.value.filter((match) => api === null || match.api === api);
    return sorted(matches, this.sort.value.key, this.sort.value.sign, this.summary.tracks);
  });

  readonly colors = computed(() =>
    distinctColors([...new Set(this.all.value.map((match) => match.api))].sort()),
  );

  constructor(
    private readonly summary: Pick<Summary, "matches" | "matchCount" | "tracks">,
    source: Source,
    lifetime: AbortSignal,
  ) {
    this.all.value = unpack(summary.matches, 0);
    this.loaded = this.loadRest(source, lifetime);
  }

  has(index: number): boolean {
    return index < this.all.value.length;
  }

  at(index: number): Match {
    return this.all.value[index];
  }

  colorOf(api: string): string {
    return this.colors.value.get(api) ?? "gray";
  }

  refine(change: Partial<MatchFilter>): void {
    this.filter.value = { ...this.filter.value, ...change };
  }

  private async loadRest(source: Source, lifetime: AbortSignal): Promise<void> {
    let all = this.all.peek();
    while (all.length < this.summary.matchCount && !lifetime.aborted) {
      all = all.concat(unpack(await source.ask("matches", { offset: all.length }), all.length));
    }
    this.all.value = all;
  }
}
