/** The findings of one view, which of them is open, and which are ticked. No DOM here. */

import { batch, computed, signal } from "@preact/signals-core";
import { latestAnswer } from "../core/answer";
import { oncePerView } from "../core/feature";
import { formatDuration, UNKNOWN } from "../core/format";
import { remember } from "../core/options";
import type { PanelContext } from "../core/panel";
import type { Store } from "../core/store";
import type { Finding } from "./findings";

export class AdviceModel {
  readonly store: Store;
  /** Null until it has arrived. It is asked for once `isWanted`. */
  readonly advice;
  readonly isWanted = signal(false);
  /** The open finding's row, and the occurrence that the timeline was last sent to. */
  readonly chosen = signal<{ row: number; position: number | null }>({ row: 0, position: null });
  /** Rows, in order. `views/advice/widget.py` reads this option. */
  readonly ticked = signal<number[]>([]);

  constructor(context: PanelContext) {
    const { store, lifetime } = context;
    const given = store.summary.advice;
    const isDue = computed(() => !given && (this.isWanted.value || store.hasPainted.value));
    const asked = latestAnswer(lifetime, () =>
      isDue.value ? store.source.ask("advice", {}) : null,
    );
    this.store = store;
    this.advice = computed(() => given ?? asked.value);
    remember(context, "advice", { ticked: this.ticked });
  }

  choose(row: number, position: number): void {
    const occurrence = this.advice.value?.findings[row].occurrences?.at(position);
    batch(() => {
      this.chosen.value = { row, position };
      if (occurrence) this.store.goToFinding(occurrence, occurrence.slices, occurrence.track);
    });
  }

  tick(row: number, isTicked: boolean): void {
    const others = this.ticked.value.filter((each) => each !== row);
    this.ticked.value = isTicked ? [...others, row].sort((a, b) => a - b) : others;
  }

  /** In a mean step, so that it compares with the verdict's figures. */
  savingOf({ savingNs }: Finding): string {
    if (savingNs === null) return UNKNOWN;
    return savingNs
      ? `~${formatDuration(savingNs / (this.advice.value?.stepCount ?? 1))}`
      : "nothing";
  }

  /** What follows a saving in a sentence. */
  get perStep(): string {
    if (!this.store.summary.steps.length) return "";
    return this.advice.value?.stepCount === 1 ? " per step" : " per step on average";
  }
}

export const adviceOf = oncePerView((context) => new AdviceModel(context));
