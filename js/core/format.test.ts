import { expect, test } from "vitest";
import { formatDuration, formatTime, shortName } from "./format";

test.each([
  [0, "0 ns"],
  [999_700, "1.00 ms"],
  [57_240, "57.2 µs"],
  [7_200e9, "7,200 s"],
  [Number.NaN, "–"],
])("a duration of %d ns reads %s", (ns, text) => {
  expect(formatDuration(ns)).toBe(text);
});

test("a time keeps every nanosecond, hours in", () => {
  expect(formatTime(7_200_000_000_001)).toBe("7200.000\u202f000\u202f001 s");
});

test.each([
  ["aten::linear", "linear"],
  ["void at::native::(anonymous namespace)::add<at::Half>()", "add<at::Half>()"],
  ["torch/nn/modules/conv.py(451): forward", "conv.py(451): forward"],
  ["a/b", "a/b"],
])("%s shortens to %s", (name, short) => {
  expect(shortName(name)).toBe(short);
});
