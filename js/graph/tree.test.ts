import { expect, test } from "vitest";
import type { Scene } from "./data";
import { Tree } from "./tree";

/** Nodes 0 to 3, of which 3 is a constant. Group 4 holds node 1 and group 5, which holds node 2. */
function scene(): Scene {
  return {
    nodes: {
      detail: new Int32Array(4),
      isConstant: Int32Array.of(0, 0, 0, 1),
      deviceNs: Float64Array.of(Number.NaN, 5, 7, Number.NaN),
    },
    groups: [],
    parents: Int32Array.of(-1, 4, 5, -1, -1, 4),
    edges: {
      source: Int32Array.of(0, 0, 1, 3),
      target: Int32Array.of(1, 2, 2, 2),
      kind: Int32Array.of(1, 0, 0, 0),
    },
  } as unknown as Scene;
}

test("a closed group stands for its nodes, their edges and their time", () => {
  const tree = new Tree(scene(), false);
  expect(tree.fold(new Set([5]))).toEqual({
    boxes: [0, 4],
    frames: [],
    links: [{ source: 0, target: 4, kind: 0, count: 2 }],
  });
  expect([...tree.deviceNs]).toEqual([Number.NaN, 5, 7, Number.NaN, 12, 7]);
});

test("opening a group opens those around it, and a small graph starts open", () => {
  const tree = new Tree(scene(), true);
  const { boxes, frames, links } = tree.fold(tree.opening(new Set(), [5]));
  expect([boxes, frames, links.length]).toEqual([[0, 3, 1, 2], [4, 5], 4]);
  expect(tree.initiallyOpen()).toEqual(new Set([4, 5]));
});
