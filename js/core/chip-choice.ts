/** Which chip a view shows. The header and both hardware tabs share one choice. */

import { computed, signal } from "@preact/signals-core";
import { reportedBySource, whileWaiting } from "./answer";
import { isText, orNull } from "./checks";
import type { Chip, ChipDescriptions, ChipSummary } from "./chip";
import { type Binding, mirror } from "./host";
import { watch } from "./lifetime";
import type { Source } from "./source";

export class ChipChoice {
  /** Null until the user picks one. */
  readonly picked = signal<string | null>(null);
  readonly id = computed<string | null>(() => this.picked.value ?? this.summary.fitting[0] ?? null);
  /** Null until a panel has asked for it and it has arrived. */
  readonly descriptions = signal<ChipDescriptions | null>(null);
  readonly chip = computed(() => this.find(this.id.value));
  /** The user's own ceilings, by the names that `npulens.roofline` takes. */
  readonly overrides = signal<Record<string, number>>({});
  readonly ceilings = computed(
    () => new Map([...(this.chip.value?.ceilings ?? []), ...Object.entries(this.overrides.value)]),
  );
  /** The id that `descriptions` was last fetched for. */
  private readonly fetchedFor = signal<string | null>(null);

  constructor(
    readonly summary: ChipSummary,
    private readonly source: Source,
  ) {}

  get ids(): string[] {
    const described = this.descriptions.value?.chips.map(({ id }) => id) ?? [];
    const picked = this.picked.value;
    return [...new Set([...this.summary.ids, ...described, ...(picked ? [picked] : [])])];
  }

  /** A chip that Python added is known only once the descriptions are here, and `delay` says so. */
  get binding(): Binding<string | null> {
    return mirror(this.picked, orNull(isText));
  }

  find(id: string | null): Chip | undefined {
    return this.descriptions.value?.chips.find((chip) => chip.id === id);
  }

  /** Fetches the descriptions, and again whenever Python picks a chip that is not among them. */
  keepLoaded(lifetime: AbortSignal): void {
    watch(lifetime, () => {
      const id = this.id.value;
      if (!id || this.chip.value || this.fetchedFor.peek() === id) return;
      void this.source.ask("chips", {}).then((descriptions) => {
        this.fetchedFor.value = id;
        this.descriptions.value = descriptions;
      }, reportedBySource);
    });
  }

  /** Why `chip` is missing although there is an `id`. */
  get delay(): string {
    const id = this.id.value;
    if (this.fetchedFor.value !== id) return whileWaiting(this.source, "Loading the chip…");
    const problem = this.descriptions.value?.problems.find((each) => each.id === id);
    return problem?.message ?? `No chip is named ${id}. Pick another.`;
  }
}
