import { expect, test } from "vitest";
import { buildTree, layOut } from "./tree";

// a (1) calls b (2) and c (3); c calls b (4).
const nodes = {
  code: Float64Array.of(0, 1, 2, 3),
  parent: Float64Array.of(-1, 0, 0, 2),
  count: Float64Array.of(1, 1, 1, 5),
  label: { codes: Int32Array.of(0, 1, 2, 1), values: ["a", "b", "c"] },
  api: { codes: Int32Array.of(-1, -1, -1, -1), values: [] },
};
const own = Float64Array.of(1, 2, 3, 4);
const drawn = (top) => layOut(top, 0).map(({ node, depth }) => `${depth}:${node.label}=${node.ns}`);

test("top down, a node includes its callees, the heaviest first", () => {
  expect(drawn(buildTree(nodes, own, false))).toEqual([
    "0:All=10",
    "1:a=10",
    "2:c=7",
    "2:b=2",
    "3:b=4",
  ]);
});

test("bottom up, own time is summed by name and split by caller", () => {
  const b = buildTree(nodes, own, true).children.get("b");
  expect(drawn(b)).toEqual(["0:All=10", "1:b=6", "2:c=4", "2:a=2", "3:a=4"]);
  expect([b.codes, b.count]).toEqual([[1, 3], 6]);
});
