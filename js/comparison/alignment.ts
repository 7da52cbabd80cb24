/** The two runs' stores, kept on one window that counts from the start of a step in each. */

import { batch, signal, untracked } from "@preact/signals-core";
import { either, isWindow, oneOf, tupleOf } from "../core/checks";
import { embeddedSource } from "../core/embedded";
import { type Host, mirror } from "../core/host";
import { watch } from "../core/lifetime";
import { queryBinding, selectionBinding } from "../core/profile-view";
import { padded, rounded, type Span, shifted } from "../core/span";
import { Store } from "../core/store";
import { type ComparisonSummary, type FindingPlace, SIDES, type Step } from "./data";

const STEP_MARGIN = 0.02;

function isAlike(a: Span, b: Span): boolean {
  return Math.abs(a.startNs - b.startNs) < 1 && Math.abs(a.endNs - b.endNs) < 1;
}

export class AlignedRuns {
  /** Step numbers, in the order of `SIDES`. */
  readonly steps = signal<number[]>([]);
  /** From the start of the steps. Empty for the whole of both. */
  private readonly window = signal<number[]>([]);
  private loading: Promise<Store[]> | undefined;

  constructor(private readonly host: Host<ComparisonSummary>) {
    const isStep = host.summary.runs.map(({ steps }) => oneOf(steps.map(({ step }) => step)));
    host.bind("aligned_steps", mirror(this.steps, tupleOf(...isStep)));
    host.bind("_window", mirror(this.window, either(isWindow, tupleOf())));
  }

  /** Asked for on first use, since the first picture has no timeline. */
  stores(): Promise<Store[]> {
    this.loading ??= this.load();
    return this.loading;
  }

  stepOf(run: number): Step {
    const { steps } = this.host.summary.runs[run];
    return steps.find(({ step }) => step === this.steps.value[run]) ?? steps[0];
  }

  alignOn(run: number, step: number): void {
    this.steps.value = this.steps.value.map((old, index) => (index === run ? step : old));
  }

  showWholeSteps(): void {
    this.window.value = [];
  }

  async goTo(run: number, place: FindingPlace): Promise<void> {
    const store = (await this.stores())[run];
    const begun = this.host.summary.runs[run].steps.filter(
      ({ startNs }) => startNs <= place.startNs,
    );
    if (begun.length) this.alignOn(run, begun[begun.length - 1].step);
    store.goToFinding(place, place.slices, place.track);
  }

  private async load(): Promise<Store[]> {
    const { source, lifetime } = this.host;
    const stores = await Promise.all(
      SIDES.map(async (side) => {
        const own = embeddedSource(source, side);
        return new Store(await own.ask("summary", {}), own, lifetime);
      }),
    );
    watch(lifetime, () => {
      const windows = stores.map((_, run) =>
        shifted(this.sharedWindow(), this.stepOf(run).startNs),
      );
      untracked(() => {
        for (const [run, store] of stores.entries()) {
          if (!isAlike(windows[run], store.settledWindow.value)) store.zoomTo(windows[run]);
        }
      });
    });
    for (const [run, store] of stores.entries()) {
      this.follow(stores, run);
      this.host.bind(`_selected_${SIDES[run]}`, selectionBinding(store));
      this.host.bind(`_query_${SIDES[run]}`, queryBinding(store));
    }
    return stores;
  }

  private sharedWindow(): Span {
    const [startNs, endNs] = this.window.value;
    if (startNs < endNs) return { startNs, endNs };
    const longestNs = Math.max(...SIDES.map((_, run) => this.stepOf(run).durNs));
    return padded({ startNs: 0, endNs: longestNs }, STEP_MARGIN);
  }

  /** The other timeline moves with a gesture in this one, and settles when it does. */
  private follow(stores: Store[], run: number): void {
    const [own, other] = [stores[run], stores[1 - run]];
    const fromStep = (window: Span) => shifted(window, -this.stepOf(run).startNs);
    watch(this.host.lifetime, () => {
      const [moving, settled] = [own.window.value, own.settledWindow.value];
      untracked(() =>
        batch(() => {
          const beside = shifted(fromStep(moving), this.stepOf(1 - run).startNs);
          if (!isAlike(beside, other.window.value)) other.window.value = beside;
          if (isAlike(moving, settled) && !isAlike(fromStep(settled), this.sharedWindow())) {
            this.window.value = rounded(fromStep(settled));
          }
        }),
      );
    });
  }
}
