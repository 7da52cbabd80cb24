/** Links as a matrix of senders down and receivers across. Many ranks share a cell. */

import type { Links } from "./data";

export const MOST_CELLS = 32;

export interface Cell {
  row: number;
  column: number;
  /** The link that it shows: the slowest of those that carry enough to be judged. */
  link: number;
  count: number;
}

export function blocksOf(ranks: number[]): number[][] {
  const size = 2 ** Math.max(Math.ceil(Math.log2(ranks.length / MOST_CELLS)), 0);
  const count = Math.ceil(ranks.length / size);
  return Array.from({ length: count }, (_, at) => ranks.slice(at * size, (at + 1) * size));
}

export function isJudged(links: Links, link: number): boolean {
  return !Number.isNaN(links.usualGbPerS[link] + links.gbPerS[link]);
}

/** `shown` is in the order of `links`, which has the slow ones first. */
export function cellsOf(links: Links, shown: number[], rows: number[][], columns: number[][]) {
  const places = (blocks: number[][]) =>
    new Map(blocks.flatMap((ranks, at) => ranks.map((rank) => [rank, at])));
  const [rowOf, columnOf] = [places(rows), places(columns)];
  const cells = new Map<number, Cell>();
  for (const link of shown) {
    const [row, column] = [rowOf.get(links.source[link]), columnOf.get(links.target[link])];
    if (row === undefined || column === undefined) continue;
    const key = row * MOST_CELLS + column;
    const cell = cells.get(key) ?? { row, column, link, count: 0 };
    const isSlower = !isJudged(links, cell.link) || links.gbPerS[link] < links.gbPerS[cell.link];
    if (!links.isSlow[cell.link] && isJudged(links, link) && isSlower) cell.link = link;
    cell.count++;
    cells.set(key, cell);
  }
  return cells;
}
