import { expect, test } from "vitest";
import type { Links } from "./data";
import { blocksOf, cellsOf } from "./link-matrix";

const ranks = Array.from({ length: 1024 }, (_, rank) => rank);

test("1,024 ranks make 32 blocks, and a block opens to single ranks", () => {
  const blocks = blocksOf(ranks);
  expect(blocks).toHaveLength(32);
  expect(blocksOf(blocks[1])).toEqual(ranks.slice(32, 64).map((rank) => [rank]));
});

test("a cell shows its slowest link that carries enough to be judged", () => {
  const links = {
    source: Float64Array.of(40, 41, 42),
    target: Float64Array.of(70, 71, 72),
    gbPerS: Float64Array.of(20, 15, 0.01),
    usualGbPerS: Float64Array.of(20, 20, Number.NaN),
    isSlow: Int32Array.of(0, 0, 0),
  } as Links;
  const blocks = blocksOf(ranks);
  expect([...cellsOf(links, [0, 1, 2], blocks, blocks).values()]).toEqual([
    { row: 1, column: 2, link: 1, count: 3 },
  ]);
});
