/** What the cluster view knows and what the user has chosen. `views/cluster/source.py` answers. */

import { batch, computed, type ReadonlySignal, signal } from "@preact/signals-core";
import { latestAnswer } from "../core/answer";
import {
  either,
  indexBelow,
  isNumber,
  isWindow,
  listOf,
  oneOf,
  orNull,
  selectionIn,
} from "../core/checks";
import { type Host, mirror } from "../core/host";
import type { Source } from "../core/source";
import { padded, rounded } from "../core/span";
import type { Selection } from "../core/store";
import type { TextColumn } from "../core/wire";

/** A number is the id of a collective. */
export type AlignOn = "collectives" | "recorded" | number;
export type Part = "computingNs" | "exposedCommunicationNs" | "freeNs";

export interface Collective {
  collective: number;
  name: string;
  step: number | null;
  startNs: number;
  durNs: number;
  waitingNs: number;
  transferNs: number;
  lastRank: number | null;
  doing: string | null;
  source: string | null;
}

export interface Waits {
  alignOn: AlignOn;
  alignment: string;
  verdict: string;
  /** The latest rank first. */
  lateness: { rank: number; lateNs: number | null; doing: string | null; standsOut: boolean }[];
  collectiveCount: number;
  /** Those with the longest waits. */
  collectives: Collective[];
}

/** The last to arrive first. */
export type Arrivals = Record<"rank" | "startNs" | "waitingNs" | "transferNs", Float64Array> & {
  doing: TextColumn;
};

export interface ClusterSummary {
  name: string;
  ranks: number[];
  isSynthetic: boolean;
  warnings: string[];
  /** In order of step. An excess is the time above that of the step's least rank. */
  cells: Record<"rank" | "step" | "durNs" | Part | `${Part}Excess`, Float64Array>;
  strongestNs: number;
  mostStacked: number;
  waits: Waits;
}

const ZOOM_MARGIN = 0.75;

export class Cluster {
  readonly summary: ClusterSummary;
  readonly source: Source;
  readonly stacked = signal<number[]>([]);
  readonly window = signal([0, 1]);
  /** In the stacked ranks. */
  readonly selected = signal<Selection | null>(null);
  /** Whether the timeline should scroll into sight once it is there. */
  readonly isAwaited = signal(false);
  /** Those of the stacked ranks' panels. */
  readonly options = signal<Record<string, unknown>>({});
  readonly chosen = signal<number | null>(null);
  readonly alignOn = signal<AlignOn>("collectives");
  readonly waits: ReadonlySignal<Waits>;
  readonly arrivals: ReadonlySignal<Arrivals | null>;

  constructor({ summary, source, bind, lifetime }: Host<ClusterSummary>) {
    [this.summary, this.source] = [summary, source];
    bind("stacked", mirror(this.stacked, listOf(oneOf(summary.ranks))));
    bind("window", mirror(this.window, isWindow));
    bind("_selected", mirror(this.selected, selectionIn()));
    bind("_options", mirror(this.options));
    bind("collective", mirror(this.chosen, orNull(indexBelow())));
    bind("align_on", mirror(this.alignOn, either(oneOf(["collectives", "recorded"]), isNumber)));
    const realigned = latestAnswer(lifetime, () => {
      const alignOn = this.alignOn.value;
      return alignOn === summary.waits.alignOn ? null : source.ask("waits", { alignOn });
    });
    this.waits = computed(() => realigned.value ?? summary.waits);
    this.arrivals = latestAnswer(lifetime, () => {
      const [collective, alignOn] = [this.chosen.value, this.alignOn.value];
      return collective === null ? null : source.ask("arrivals", { collective, alignOn });
    });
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

  /** Zooms to the chosen collective, with its last and first ranks stacked if the last is not. */
  showInTimeline({ rank, startNs, waitingNs, transferNs }: Arrivals): void {
    const first = rank.length - 1;
    const endNs = startNs[0] + waitingNs[0] + transferNs[0];
    batch(() => {
      this.isAwaited.value = true;
      this.window.value = rounded(padded({ startNs: startNs[first], endNs }, ZOOM_MARGIN));
      if (this.source.hasKernel && !this.stacked.value.includes(rank[0])) {
        this.stacked.value = [rank[0], rank[first]].sort((a, b) => a - b);
      }
    });
  }
}
