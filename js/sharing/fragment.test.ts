import { expect, test } from "vitest";
import { fieldOf, formatFragment, parseFragment } from "./fragment";

test("links of version 1 keep their meaning", () => {
  const fields = parseFragment("#v=1&window=%5B0,500%5D&2.selected=null");
  expect(fields?.get(fieldOf(0, "window"))).toBe("[0,500]");
  expect(fields?.get(fieldOf(1, "_selected"))).toBe("null");
});

test("any text survives a round trip", () => {
  const fields = new Map([["markers", JSON.stringify(["a&b=c #1 +%2C 矩阵"])]]);
  expect(parseFragment(formatFragment(fields))).toEqual(fields);
});

test("a heading's anchor is no state, and a later version is refused", () => {
  expect(parseFragment("#Results")).toBeNull();
  expect(() => parseFragment("#v=2")).toThrow("version 2");
});
