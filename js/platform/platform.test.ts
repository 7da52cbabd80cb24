import { expect, test } from "vitest";
import type { Chip, DataPath, TreeNode } from "../core/chip";
import { compareTrees } from "./comparison";
import { floorPlan } from "./floor-plan";
import { limitOf, type Point, type Standing } from "./limit";
import limits from "./limit-cases.json";
import { busiestPipe } from "./metrics";
import { describeRoute } from "./route";
import { fitTile, parseShape } from "./tile";

function chipWith(sizes: Record<string, number | null>, rates: Record<string, number | null> = {}) {
  const memories = Object.entries(sizes).map(([memory, bytes]) => ({ memory, bytes }));
  const paths = Object.entries(rates).map(([ends, gbPerS]) => {
    const [source, target] = ends.split(" ");
    return { source, target, gbPerS } as DataPath;
  });
  return { memories, paths, routes: [["UB", "GM", "L1", "BT"]] } as Chip;
}

test("a shape may be typed in any usual way, and nothing else is one", () => {
  for (const text of ["3x5", "3 × 5", "(3, 5)", "[3,5]", "3*5", "3，5"]) {
    expect(parseShape(text)).toEqual([3, 5]);
  }
  for (const text of ["", "3x0", "3.5", "-3", "M x 5"]) expect(parseShape(text)).toBeNull();
});

test("a tile is padded as each buffer lays it out", () => {
  const chip = chipWith({ GM: 1, UB: 384, L0A: 1024, L0C: null });
  expect(fitTile(chip, [2, 3, 17], "fp16")).toEqual([
    { memory: "UB", bytes: 2 * 3 * 64, share: 1 },
    { memory: "L0A", bytes: 2 * 16 * 64, share: 2 },
    { memory: "L0C", bytes: 2 * 16 * 32 * 4, share: null },
  ]);
  expect(fitTile(chip, [65], "int4")[0].bytes).toBe(64);
});

test("a route names its slowest hop, and any hop without a rate", () => {
  const chip = chipWith({}, { "UB GM": 30, "GM L1": 20, "L1 BT": null });
  expect(describeRoute(chip, ["UB", "BT"])).toBe(
    "UB → GM → L1 → BT. Slowest hop: GM → L1, ≈20 GB/s per core. No rate is known for L1 → BT.",
  );
  expect(describeRoute(chip, ["BT", "UB"])).toBe("No move leads from BT to UB.");
});

test("a move that only a user's table has runs from border to border", () => {
  const { boxes, paths } = floorPlan(chipWith({ UB: 1, L0A: 1 }, { "UB L0A": null }));
  const [from, to] = paths[0].wire.points;
  expect(from[1]).toBeCloseTo(Number(boxes.get("UB")?.top));
  expect(to[0]).toBeCloseTo(Number(boxes.get("L0A")?.left));
});

test("the busiest pipe is the one busy longest", () => {
  const measures = [
    { name: "aic_mac", part: 60, whole: 100 },
    { name: "aiv_vec", part: 2, whole: 2 },
  ];
  expect(busiestPipe({ kernels: 2, durNs: 102, measures, groups: [], leftOut: 0 })?.name).toBe(
    "aic_mac",
  );
});

test("a comparison tells a missing part from an unknown one, which is no difference", () => {
  const node = (label: string, value: number | null, ...children: TreeNode[]) =>
    ({ label, value, unit: "", children, isComplete: label === "Core" }) as TreeNode;
  const rows = compareTrees([
    node("SoC", 1, node("Core", 1, node("UB", 192), node("L1", 512)), node("L2", null)),
    node(
      "SoC",
      1,
      node("Core", 1, node("UB", 248), node("L1", 512), node("MX", 2)),
      node("L2", 8),
      node("Peak", 9),
    ),
  ]);
  expect(rows.filter((row) => row.differs).map((row) => row.label)).toEqual(["UB", "MX"]);
  expect(rows.slice(3).map((row) => row.texts[0])).toEqual(["none", "unknown", "unknown"]);
  expect(rows.filter((row) => !row.leadsToDifference).map((row) => row.label)).toEqual(["L1"]);
});

test.each([
  ["4,096", [4096]],
  ["4,096,3", [4096, 3]],
  ["8,192 x 128", [8192, 128]],
  ["(8,192, 16)", [8192, 16]],
  ["(128,256)", [128, 256]],
])("the commas of %s", (text, shape) => {
  expect(parseShape(text)).toEqual(shape);
});

test("a route from L2 takes the cache's rate", () => {
  const chip = chipWith({}, { "GM L1": 20, "L1 BT": 50 });
  chip.routes = [["GM", "L1", "BT"]];
  chip.paths[0].l2GbPerS = 90;
  expect(describeRoute(chip, ["L2", "BT"])).toBe(
    "L2 → L1 → BT. Slowest hop: L1 → BT, 50 GB/s per core.",
  );
});

test.each(limits)("the limit at %s %s with %s at %s is %s", (...row) => {
  const [bound, roofShare, busiestPipe, pipeShare, limit] = row;
  const roof = bound ? ({ bound, roofShare } as Standing) : null;
  expect(limitOf({ busiestPipe, pipeShare } as Point, roof)).toBe(limit);
});
