/** What the cluster view knows and what the user has chosen. */

import { batch, computed, type ReadonlySignal, signal } from "@preact/signals-core";
import { latestAnswer } from "../core/answer";
import {
  either,
  indexBelow,
  isNumber,
  isText,
  isWindow,
  listOf,
  oneOf,
  orNull,
  selectionIn,
} from "../core/checks";
import { type Host, mirror } from "../core/host";
import { remember } from "../core/options";
import type { Source } from "../core/source";
import { padded, rounded, type Span } from "../core/span";
import type { Selection } from "../core/store";
import type { AlignOn, Arrivals, ClusterSummary, Group, Waits } from "./data";

export type Picture = "pipeline" | "ranks" | "links";

/** A slice, by its id in its own rank. */
export interface Mark {
  rank: number;
  slice: number;
}

const ZOOM_MARGIN = 0.75;

export class Cluster {
  readonly summary: ClusterSummary;
  readonly source: Source;
  readonly stacked = signal<number[]>([]);
  readonly window = signal([0, 1]);
  /** In the stacked ranks. */
  readonly selected = signal<Selection | null>(null);
  /** What the timeline should select and scroll to, once it has the stacked ranks. */
  readonly awaited = signal<Mark[] | null>(null);
  /** The view's own, and those of the stacked ranks' panels. */
  readonly options = signal<Record<string, unknown>>({});
  readonly chosen = signal<number | null>(null);
  readonly alignOn = signal<AlignOn>("collectives");
  readonly groupName = signal<string | null>(null);
  readonly groupId = signal<number | null>(null);
  readonly picture;
  readonly waits: ReadonlySignal<Waits>;
  readonly arrivals: ReadonlySignal<Arrivals | null>;
  /** Null without a filter. */
  readonly groups: ReadonlySignal<Map<number, Group> | null>;
  /** The members of those groups that were read. */
  readonly ranks: ReadonlySignal<number[]>;

  constructor(readonly host: Host<ClusterSummary>) {
    const { summary, source, bind, lifetime } = host;
    [this.summary, this.source] = [summary, source];
    bind("stacked", mirror(this.stacked, listOf(oneOf(summary.ranks))));
    bind("window", mirror(this.window, isWindow));
    bind("_selected", mirror(this.selected, selectionIn()));
    bind("_options", mirror(this.options));
    bind("collective", mirror(this.chosen, orNull(indexBelow())));
    bind("align_on", mirror(this.alignOn, either(oneOf(["collectives", "recorded"]), isNumber)));
    bind("group", mirror(this.groupName, orNull(isText)));
    bind("group_id", mirror(this.groupId, orNull(indexBelow())));
    this.picture = signal<Picture>(summary.waits.charts.length ? "pipeline" : "ranks");
    remember(host, "cluster", { picture: [this.picture, Object.keys(this.pictures)] });
    const realigned = latestAnswer(lifetime, () => {
      const alignOn = this.alignOn.value;
      return alignOn === summary.waits.alignOn ? null : source.ask("waits", { alignOn });
    });
    this.waits = computed(() => realigned.value ?? summary.waits);
    this.arrivals = latestAnswer(lifetime, () => {
      const [collective, alignOn] = [this.chosen.value, this.alignOn.value];
      return collective === null ? null : source.ask("arrivals", { collective, alignOn });
    });
    this.groups = computed(() => {
      const [name, id] = [this.groupName.value, this.groupId.value];
      if (name === null && id === null) return null;
      const kept = summary.groups.filter((each) =>
        id === null ? each.name === name : each.groupId === id,
      );
      return new Map(kept.map((each) => [each.groupId, each]));
    });
    this.ranks = computed(() => {
      const members = new Set([...(this.groups.value?.values() ?? [])].flatMap((g) => g.ranks));
      return members.size ? summary.ranks.filter((rank) => members.has(rank)) : summary.ranks;
    });
  }

  /** Those that this job has data for, with their labels. */
  get pictures(): Partial<Record<Picture, string>> {
    const { waits, linkCount } = this.summary;
    return {
      ...(waits.charts.length ? { pipeline: "Pipeline" } : {}),
      ranks: "Ranks",
      ...(linkCount ? { links: "Links" } : {}),
    };
  }

  passesFilter(groupId: number | null): boolean {
    return this.groups.value?.has(groupId ?? -1) ?? true;
  }

  /** A saved page has only the listed ones. */
  canChoose(collective: number): boolean {
    if (this.source.hasKernel) return !Number.isNaN(collective);
    return this.waits.value.collectives.some((each) => each.collective === collective);
  }

  /** Why a rank cannot be added to the timeline or taken out of it, if so. */
  obstacle(rank: number): string | null {
    if (!this.source.hasKernel) return "Only the notebook can change the stacked ranks.";
    const stacked = this.stacked.value;
    const isFull = stacked.length >= this.summary.mostStacked && !stacked.includes(rank);
    return isFull ? `At most ${stacked.length} ranks stack at once.` : null;
  }

  toggle(rank: number): void {
    if (this.obstacle(rank)) return;
    const stacked = this.stacked.value;
    this.stacked.value = stacked.includes(rank)
      ? stacked.filter((other) => other !== rank)
      : [...stacked, rank].sort((a, b) => a - b);
  }

  canShow(ranks: Iterable<number>): boolean {
    return this.source.hasKernel || [...ranks].some((rank) => this.stacked.value.includes(rank));
  }

  /** Zooms the timeline to a span, with these ranks stacked and these slices selected. */
  show(span: Span, ranks: number[], marks: Mark[]): void {
    const stacked = this.stacked.value;
    const both = new Set([...stacked, ...ranks]);
    batch(() => {
      if (this.source.hasKernel && both.size > stacked.length) {
        const kept = both.size > this.summary.mostStacked ? new Set(ranks) : both;
        this.stacked.value = [...kept].sort((a, b) => a - b);
      }
      this.window.value = rounded(padded(span, ZOOM_MARGIN));
      this.awaited.value = marks;
    });
  }

  /** With the rank that came last, and the one that waited longest. */
  showCollective({ rank, slice, startNs, durNs }: Arrivals): void {
    const first = rank.length - 1;
    const marks = Array.from(rank, (own, at) => ({ rank: own, slice: slice[at] }));
    const span = { startNs: startNs[first], endNs: startNs[0] + durNs[0] };
    this.show(span, [rank[0], rank[first]], marks);
  }

  /** In a stack, ids run on from one rank to the next. */
  idsInStack(marks: Mark[]): number[] {
    const { ranks, sliceCounts } = this.summary;
    let firstId = 0;
    return this.stacked.value.flatMap((rank) => {
      const ids = marks.filter((mark) => mark.rank === rank).map(({ slice }) => firstId + slice);
      firstId += sliceCounts[ranks.indexOf(rank)];
      return ids;
    });
  }
}
