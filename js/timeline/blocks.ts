/** Keeps the blocks of marks that have arrived, and fetches a finer one when none will do. */

import { signal } from "@preact/signals-core";
import { reportedBySource } from "../core/answer";
import type { Block, BlockRequest } from "../core/source";
import { covers, overlaps, type Span } from "../core/span";

const KEPT_BLOCKS = 8;
/** A block a little coarser than asked for looks the same, and saves a round trip. */
const SLACK = 1.5;

export class BlockCache<M> {
  private readonly fetched = signal<Block<M>[]>([]);
  private isFetching = false;

  /** `overview` has every row of the whole profile, and is never dropped. */
  constructor(
    private readonly ask: (request: BlockRequest) => Promise<Block<M>>,
    private readonly overview?: Block<M>,
  ) {}

  /** The marks to draw now: the finest that cover the span, else the newest that touch it. */
  marks(row: number, span: Span): M | undefined {
    const touching = () => this.blocksOf(row).findLast((block) => overlaps(block, span));
    return (this.finest(row, span) ?? touching())?.marks;
  }

  /** Whether the rows can be drawn in full detail now. If not, ask again when a block arrives. */
  ensure(wanted: BlockRequest & { rows: number[] }): boolean {
    const isSharp = wanted.rows.every((row) => {
      const block = this.finest(row, wanted);
      return block !== undefined && block.resolutionNs <= wanted.resolutionNs * SLACK;
    });
    // One request at a time, so that a slow kernel is not left a queue of stale windows.
    if (!isSharp && !this.isFetching) void this.fetch(wanted);
    return isSharp;
  }

  private blocksOf(row: number): Block<M>[] {
    return this.fetched.value.filter((block) => block.rows?.includes(row) ?? true);
  }

  private finest(row: number, span: Span): Block<M> | undefined {
    return this.blocksOf(row)
      .filter((block) => covers(block, span))
      .reduce((a, b) => (a && a.resolutionNs < b.resolutionNs ? a : b), this.overview);
  }

  private async fetch(wanted: BlockRequest): Promise<void> {
    this.isFetching = true;
    const block = await this.ask(wanted).catch(reportedBySource);
    this.isFetching = false;
    if (block) this.fetched.value = [...this.fetched.peek(), block].slice(-KEPT_BLOCKS);
  }
}
