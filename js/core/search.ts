/** The slices that the timeline highlights, and the stepping through them. */

import { batch, signal } from "@preact/signals-core";
import { reportedBySource } from "./answer";
import type { GroupingRequest } from "./groupings";
import type { Questions } from "./source";
import type { Store } from "./store";

export type Query =
  | { kind: "text" | "regex"; text: string }
  | ({ kind: "group"; codes: number[]; label: string } & GroupingRequest)
  /** The rows given to Python's `highlight`. The serial number tells one call from the next. */
  | { kind: "marked"; serial: number };

export type Hit = Questions["hit"][1];

export class Search {
  readonly query = signal<Query | null>(null);
  /** Null until it is known. It has a `position` once the user has stepped to a hit. */
  readonly result = signal<Hit | null>(null);
  private steps: Promise<unknown> = Promise.resolve();

  constructor(private readonly store: Store) {}

  start(query: Query | null): void {
    batch(() => {
      this.query.value = query;
      this.result.value = null;
    });
    if (query) this.enqueue(query, () => this.count(query));
  }

  step(steps: -1 | 1): void {
    const query = this.query.peek();
    if (query) this.enqueue(query, () => this.visit(query, steps));
  }

  /** In turn, so that quick presses each move one hit, and typing skips stale queries. */
  private enqueue(query: Query, run: () => Promise<void>): void {
    const runIfCurrent = () => (this.query.peek() === query ? run() : undefined);
    this.steps = this.steps.then(runIfCurrent).catch(reportedBySource);
  }

  private async count(query: Query): Promise<void> {
    const { count, error } = await this.store.source.ask("hit", { query, position: 0, fromNs: 0 });
    if (this.query.peek() === query) this.result.value = { count, error };
  }

  private async visit(query: Query, steps: -1 | 1): Promise<void> {
    const { source, window } = this.store;
    const ask = (position: number | null) =>
      source.ask("hit", { query, position, fromNs: window.peek().startNs });
    const current = this.result.peek()?.position;
    let hit = await ask(current === undefined ? null : current + steps);
    if (current === undefined && steps < 0 && hit.count) hit = await ask((hit.position ?? 0) - 1);
    if (this.query.peek() !== query) return;
    this.result.value = hit;
    if (hit.id !== undefined) await this.store.goToId(hit.id);
  }
}
