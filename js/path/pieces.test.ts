import { expect, test } from "vitest";
import { joined, nextStop, piecesIn } from "./pieces";

/** Marks that follow each other from time 0. A negative length is a gap. */
function marksOf(lengths: number[]) {
  const durNs = Float64Array.from(lengths, Math.abs);
  const text = { codes: Int32Array.from(lengths, (ns) => Number(ns < 0)), values: ["host", "gap"] };
  const slice = Int32Array.from(lengths, (ns, at) => (ns < 0 ? -1 : at));
  const startNs = new Float64Array(lengths.length);
  for (let at = 1; at < lengths.length; at++) startNs[at] = startNs[at - 1] + durNs[at - 1];
  return { startNs, durNs, cause: text, name: text, slice, track: slice };
}

test("pieces follow the pixels, and take the cause of most of their time", () => {
  const marks = marksOf(Array.from({ length: 10_000 }, (_, at) => (at % 2 ? -1 : 3)));
  const pieces = piecesIn(marks, { startNs: 0, endNs: 20_000 }, 200);
  expect(pieces).toHaveLength(100);
  expect(joined(pieces, "cause")).toMatchObject([{ startNs: 0, endNs: 20_000, cause: "host" }]);
});

test("a step passes over gaps and small slices, but only so far", () => {
  const marks = marksOf([1, -50, 20, ...Array(100).fill(1)]);
  const stop = (fromNs: number, way: 1 | -1) =>
    nextStop(marks, fromNs, way, { leastNs: 5, reachNs: 60 })?.slice;
  expect([stop(0, 1), stop(71, 1), stop(171, 1)]).toEqual([2, 62, undefined]);
  expect([stop(100, -1), stop(51, -1), stop(0, -1)]).toEqual([2, 0, undefined]);
});
