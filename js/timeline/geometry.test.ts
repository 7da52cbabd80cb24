import { expect, test } from "vitest";
import { fitLabel } from "../core/labels";
import { markAt, sliceMarks } from "./marks";
import { ruler } from "./ruler";
import { Scale } from "./scale";

const columns = {
  row: Int32Array.of(0, 1, 1, 1, 2),
  id: Int32Array.of(0, 1, 2, 3, 4),
  startNs: Float64Array.of(0, 0, 3, 20, 0),
  endNs: Float64Array.of(99, 1, 8, 60, 9),
  name: { codes: Int32Array.of(0, 0, 1, 2, 0), values: ["a", "b", "c"] },
  count: Int32Array.of(1, 4, 1, 1, 1),
};
const marks = sliceMarks(columns, 1, { startNs: 0, endNs: 100 }, 10);

test("narrow slices of one row merge, and the longest stands for them", () => {
  expect(marks).toEqual([
    { id: 2, name: "b", startNs: 0, endNs: 8, count: 5, weight: 5 },
    { id: 3, name: "c", startNs: 20, endNs: 60, count: 1, weight: 40 },
  ]);
});

test("a mark is hit from nearby, and not from afar", () => {
  expect([10, 14, 18, 40].map((ns) => markAt(marks, ns, 3)?.id)).toEqual([2, undefined, 3, 3]);
});

test("a label gives up its namespace first, then its end", () => {
  const labels = [12, 6, 5, 3].map((px) => fitLabel("aten::linear", px, (text) => text.length));
  expect(labels).toEqual(["aten::linear", "linear", "line…", null]);
});

test("hours into a trace, ticks count from a base", () => {
  const startNs = 7_200e9 + 1_020;
  const { base, ticks } = ruler(new Scale({ startNs, endNs: startNs + 50 }, 500));
  expect(base).toBe("7200.000\u202f001\u202f0 s");
  expect(ticks.slice(0, 2)).toEqual([
    { xPx: 0, label: "+20 ns" },
    { xPx: 100, label: "+30 ns" },
  ]);
});

test("years into a trace, the ruler still ends", () => {
  const { ticks } = ruler(new Scale({ startNs: 5e16, endNs: 5e16 + 16 }, 1000));
  expect(ticks.length).toBeLessThan(3);
});
