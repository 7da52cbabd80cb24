/** Keeps the blocks of marks that have arrived, and fetches a finer one when none will do. */

import { signal } from "@preact/signals-core";
import type { Block, BlockRequest, Source } from "../core/source";
import { covers, type Span } from "../core/span";

const KEPT_BLOCKS = 6;
/** A block a little coarser than asked for looks the same, and saves a round trip. */
const SLACK = 1.5;

export class BlockCache {
  private readonly fetched = signal<Block[]>([]);
  private isFetching = false;

  /** `overview` has every row of the whole profile. */
  constructor(
    private readonly overview: Block,
    private readonly source: Source,
  ) {}

  /** The finest block that has this row over this span. */
  best(row: number, span: Span): Block {
    return this.fetched.value
      .filter((block) => covers(block, span) && (block.rows?.includes(row) ?? true))
      .reduce((a, b) => (b.resolutionNs <= a.resolutionNs ? b : a), this.overview);
  }

  /** Whether the rows can be drawn in full detail now. If not, ask again when a block arrives. */
  ensure(wanted: BlockRequest & { rows: number[] }): boolean {
    const isSharp = wanted.rows.every(
      (row) => this.best(row, wanted).resolutionNs <= wanted.resolutionNs * SLACK,
    );
    // One request at a time, so that a slow kernel is not left a queue of stale windows.
    if (!isSharp && !this.isFetching) void this.fetch(wanted);
    return isSharp;
  }

  private async fetch(wanted: BlockRequest): Promise<void> {
    this.isFetching = true;
    const block = await this.source.ask("block", wanted).finally(() => {
      this.isFetching = false;
    });
    this.fetched.value = [...this.fetched.peek(), block].slice(-KEPT_BLOCKS);
  }
}
