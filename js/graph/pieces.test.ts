import { expect, test } from "vitest";
import { joinTables } from "./pieces";

const ints = (...values: number[]) => Int32Array.from(values);

test("joined pieces keep their texts, nulls and lists, and may be empty", () => {
  const piece = (codes: number[], values: string[], ends: number[], items: number[]) => ({
    name: { codes: ints(...codes), values },
    slices: { ends: ints(...ends), items: ints(...items) },
    ns: Float64Array.from(ends, (end) => end / 2),
  });
  const pieces = [
    piece([0, -1], ["b"], [2, 2], [7, 8]),
    piece([], [], [], []),
    piece([1, 0], ["a", "b"], [0, 1], [9]),
  ];
  expect(joinTables(pieces)).toEqual({
    name: { codes: ints(1, -1, 1, 0), values: ["a", "b"] },
    slices: { ends: ints(2, 2, 2, 3), items: ints(7, 8, 9) },
    ns: Float64Array.of(1, 1, 0, 0.5),
  });
});
