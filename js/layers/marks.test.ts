import { expect, test } from "vitest";
import { marksIn, numberList } from "./marks";

function runs(starts: number[], lengths: number[]) {
  return {
    startNs: Float64Array.from(starts),
    durNs: Float64Array.from(lengths),
    phase: { codes: new Int32Array(starts.length) },
  };
}

test("narrow runs merge, and a wide one stays apart", () => {
  const marks = marksIn(runs([0, 2, 4, 60], [1, 1, 50, 20]), { startNs: 0, endNs: 100 }, 5);
  expect(marks.map(({ first, last }) => [first, last])).toEqual([
    [0, 1],
    [2, 2],
    [3, 3],
  ]);
});

test("a run that began before the window is drawn only if it reaches it", () => {
  const all = runs([0, 60], [50, 20]);
  expect(marksIn(all, { startNs: 40, endNs: 45 }, 1)).toHaveLength(1);
  expect(marksIn(all, { startNs: 52, endNs: 55 }, 1)).toHaveLength(0);
});

test("layers are listed briefly", () => {
  expect(numberList([0, 1, 2, 5])).toBe("0–2, 5");
  expect(numberList([1, 3, 5, 7, 9])).toBe("1, 3, … 9");
  expect(numberList([4])).toBe("4");
});
