import { expect, test } from "vitest";
import { findNodes, foundAs } from "./search";

const column = (...values: string[]) => ({ codes: Int32Array.from(values.keys()), values });
const nodes = {
  name: column("add_1", "x", "scope/add", "fused", "Add", "add", "other"),
  otherNames: column("", "", "", "conv1\nadd", "", "", "bn_conv1"),
  opType: column("Mul", "Add", "Mul", "Conv2D", "Mul", "Mul", "BiasAdd"),
};

test("whole names come before parts of names", () => {
  expect(findNodes(nodes, " add ")).toEqual([5, 4, 3, 2, 1, 0, 6]);
  expect(findNodes(nodes, "Add")[0]).toBe(4);
  expect(findNodes(nodes, " ")).toEqual([]);
});

test("a fused node is found by the names that it replaces", () => {
  expect(findNodes(nodes, "conv1")).toEqual([3, 6]);
  expect([3, 6].map((node) => foundAs(nodes, node, "conv1"))).toEqual(["conv1", "bn_conv1"]);
  expect(foundAs(nodes, 0, "add")).toBeNull();
});
