/** All matches of a profile, and the filtered, sorted view that the panel and the bands share. */

import { batch, computed, signal } from "@preact/signals-core";
import { isSpan, isText, orNull, withFields } from "./checks";
import { groupBy } from "./group-by";
import type { MatchColumns, Source, Summary, Track } from "./source";
import { overlaps, type Span } from "./span";
import { distinctColors } from "./theme";
import { listAt, textAt } from "./wire";

export interface Match extends Span {
  /** The row among all matches in Python, hidden ones included. */
  index: number;
  api: string;
  ops: string;
  source: string | null;
  module: string | null;
  fit: string | null;
  fitReason: string | null;
  /** What the match rests on: `order`, `shapes` or `data flow`. */
  evidence: string | null;
  note: string | null;
  code: string | null;
  numerics: string | null;
  /** Why it is not listed unless asked for. */
  hidden: string | null;
  track: number;
  bandRow: number;
  slices: Int32Array;
  hostNs: number;
  deviceNs: number;
  kernels: number;
  backwardHostNs: number;
  backwardDeviceNs: number;
}

export interface MatchGroup {
  matches: Match[];
  hostNs: number;
  deviceNs: number;
}

export type SortKey = "start" | "duration" | "device" | "process" | "thread" | "name" | "source";

export interface MatchFilter {
  api: string | null;
  /** One source line of that API. */
  source: string | null;
  text: string;
  span: Span | null;
}

export const isMatchFilter = withFields({
  api: orNull(isText),
  source: orNull(isText),
  text: isText,
  span: orNull(isSpan),
});

function unpack(page: MatchColumns, offset: number): Match[] {
  return Array.from(page.track, (track, row) => ({
    index: offset + row,
    api: textAt(page.api, row) ?? "",
    ops: textAt(page.ops, row) ?? "",
    source: textAt(page.source, row),
    module: textAt(page.module, row),
    fit: textAt(page.fit, row),
    fitReason: textAt(page.fitReason, row),
    evidence: textAt(page.evidence, row),
    note: textAt(page.note, row),
    code: textAt(page.code, row),
    numerics: textAt(page.numerics, row),
    hidden: textAt(page.hidden, row),
    track,
    bandRow: page.bandRow[row],
    slices: listAt(page.slices, row),
    startNs: page.startNs[row],
    endNs: page.endNs[row],
    hostNs: page.hostNs[row],
    deviceNs: page.deviceNs[row],
    kernels: page.kernels[row],
    backwardHostNs: page.backwardHostNs[row],
    backwardDeviceNs: page.backwardDeviceNs[row],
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

/** Ranked by device time, or by host time when there is none. */
export function groupRanked(matches: Match[], keyOf: (match: Match) => unknown): MatchGroup[] {
  const groups = Array.from(groupBy(matches, keyOf).values(), (members) => ({
    matches: members,
    hostNs: members.reduce((sum, match) => sum + match.hostNs, 0),
    deviceNs: members.reduce((sum, match) => sum + match.deviceNs, 0),
  }));
  return groups.sort((a, b) => b.deviceNs - a.deviceNs || b.hostNs - a.hostNs);
}

export class MatchList {
  private readonly received = signal<Match[]>([]);
  readonly missing = computed(() => this.summary.matchCount - this.received.value.length);
  readonly showsHidden = signal(false);
  /** Without the hidden ones, unless they are shown. */
  readonly all = computed(() =>
    this.received.value.filter((match) => this.showsHidden.value || !match.hidden),
  );
  readonly filter = signal<MatchFilter>({ api: null, source: null, text: "", span: null });
  readonly sort = signal<{ key: SortKey; sign: 1 | -1 }>({ key: "start", sign: 1 });
  /** Resolves when every page has arrived. */
  readonly loaded: Promise<void>;

  private readonly text = computed(() => this.filter.value.text.trim().toLowerCase());
  private readonly span = computed(() => this.filter.value.span);
  private readonly api = computed(() => this.filter.value.api);
  private readonly line = computed(() => this.filter.value.source);

  /** Passing the text and time filters, in order of time. These are the timeline's bands. */
  readonly found = computed(() => {
    const [text, span] = [this.text.value, this.span.value];
    const has = (value: string | null) => value?.toLowerCase().includes(text);
    return this.all.value.filter(
      (match) =>
        (!span || overlaps(span, match)) &&
        (!text || has(match.api) || has(match.ops) || has(match.source) || has(match.module)),
    );
  });

  readonly groups = computed(() => groupRanked(this.found.value, (match) => match.api));

  /** The rows of the table: `found`, of the chosen API, in the chosen order. */
  readonly listed = computed(() => {
    const [api, line] = [this.api.value, this.line.value];
    const matches = this.found.value.filter(
      (match) => (api === null || match.api === api) && (line === null || match.source === line),
    );
    return sorted(matches, this.sort.value.key, this.sort.value.sign, this.summary.tracks);
  });

  /** Hidden APIs choose last, so that showing them changes no other colour. */
  readonly colors = computed(() => {
    const apis = (matches: Match[]) => [...new Set(matches.map((match) => match.api))].sort();
    const shown = this.received.value.filter((match) => !match.hidden);
    return distinctColors([...new Set([...apis(shown), ...apis(this.received.value)])]);
  });

  constructor(
    private readonly summary: Pick<Summary, "matches" | "matchCount" | "tracks">,
    source: Source,
    lifetime: AbortSignal,
  ) {
    this.received.value = unpack(summary.matches, 0);
    this.loaded = this.loadRest(source, lifetime);
  }

  has(index: number): boolean {
    return index < this.received.value.length;
  }

  at(index: number): Match {
    return this.received.value[index];
  }

  colorOf(api: string): string {
    return this.colors.value.get(api) ?? "gray";
  }

  refine(change: Partial<MatchFilter>): void {
    const line = "api" in change ? { source: null } : {};
    this.filter.value = { ...this.filter.value, ...line, ...change };
  }

  showHidden(isOn: boolean): void {
    batch(() => {
      this.showsHidden.value = isOn;
      if (!this.all.value.some((match) => match.api === this.api.value)) this.refine({ api: null });
    });
  }

  private async loadRest(source: Source, lifetime: AbortSignal): Promise<void> {
    let all = this.received.peek();
    while (all.length < this.summary.matchCount && !lifetime.aborted) {
      all = all.concat(unpack(await source.ask("matches", { offset: all.length }), all.length));
    }
    this.received.value = all;
  }
}
