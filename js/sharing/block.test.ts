import { expect, test } from "vitest";
import { textAt } from "../core/wire";
import { answerBlock } from "./block";

/** One row of slices, 10 ns apart. Every thousandth is the longest around it. */
function row(length: number) {
  const id = Int32Array.from({ length }, (_, index) => index);
  const marks = {
    id,
    row: new Int32Array(length),
    count: id.map(() => 1),
    startNs: Float64Array.from(id, (index) => index * 10),
    endNs: Float64Array.from(id, (index) => index * 10 + (index % 1000 === 7 ? 9 : 5)),
    name: { codes: id.map((index) => Number(index % 1000 === 7)), values: ["short", "long"] },
  };
  return { marks, rows: [id] };
}

test("a few slices come singly, with those that only touch the span", () => {
  const block = answerBlock({ startNs: 15, endNs: 30, resolutionNs: 100, rows: [0] }, row(9));
  expect([block.resolutionNs, [...block.marks.id]]).toEqual([0, [1, 2, 3]]);
});

test("many are merged under the longest, and none is lost", () => {
  const request = { startNs: 0, endNs: 1e6, resolutionNs: 10_000, rows: null };
  const { marks } = answerBlock(request, row(100_000));
  expect([...new Set(marks.count)]).toEqual([1000]);
  expect([marks.id.length, marks.id[1], textAt(marks.name, 1)]).toEqual([100, 1007, "long"]);
});
