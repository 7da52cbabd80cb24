/** Where each block and wire of a chip's diagram goes. All figures are units of its view box. */

import { type Chip, type DataPath, memoryOf } from "../core/chip";

export const WIDTH = 900;
export const HEIGHT = 490;

export type Point = [x: number, y: number];

export interface Box {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

export interface Wire {
  points: Point[];
  /** Where its label goes: around a level stretch, above one, or beside an upright one. */
  label?: { at: Point; place: "around" | "above" | "beside" };
}

export interface FloorPlan {
  /** The cube core and the vector core, or one frame where a core holds both units. */
  frames: Box[];
  /** By memory, and Cube, Vector, Fixpipe and the two scalar pipes. */
  boxes: Map<string, Box>;
  /** Between memories. */
  paths: { path: DataPath; wire: Wire }[];
  /** Into and out of the units. No route follows these. */
  feeds: Wire[];
}

const box = (left: number, top: number, width: number, height: number): Box => ({
  left,
  top,
  right: left + width,
  bottom: top + height,
});

export const centre = ({ left, top, right, bottom }: Box): Point => [
  (left + right) / 2,
  (top + bottom) / 2,
];

const CUBE_FRAME = box(304, 48, 584, 266);
const VECTOR_FRAME = box(304, 350, 584, 106);
const GM = box(4, 48, 88, 408);
const L2 = box(104, 48, 66, 408);
const L1 = box(320, 126, 88, 176);
const UB = box(320, 362, 140, 64);
const VECTOR = box(646, 378, 78, 48);
const OPERANDS = { left: 520, width: 98, gap: 5, tall: 36, short: 21 };
/** The lanes above the cube side's blocks, outermost first. */
const LANES = { toGm: 79, toL1: 99, directLoad: 117 };
/** Between L2 and the frames. */
const GM_LABEL_X = 236;
const BETWEEN_CORES_Y = 334;

/** A line of straight stretches, from its first point and then each next x or y in turn. */
function elbows(start: Point, first: "x" | "y", ...stops: number[]): Point[] {
  const points = [start];
  for (const [index, stop] of stops.entries()) {
    const [x, y] = points[index];
    points.push((index % 2 === 0) === (first === "x") ? [stop, y] : [x, stop]);
  }
  return points;
}

function level(fromX: number, toX: number, y: number, labelX?: number): Wire {
  const points = elbows([fromX, y], "x", toX);
  return { points, label: labelX ? { at: [labelX, y], place: "around" } : undefined };
}

/** The buffers that L1 feeds, stacked to fill its height. */
function operandBoxes(chip: Chip): [string, Box][] {
  const { left, width, gap, tall, short } = OPERANDS;
  const names = ["L0AMX", "L0A", "L0B", "L0BMX", "BT", "FIX_QUANT_PRE"].filter((name) =>
    memoryOf(chip, name),
  );
  const isTall = (name: string) => name === "L0A" || name === "L0B";
  const needed = names.reduce((sum, name) => sum + (isTall(name) ? tall : short) + gap, -gap);
  const spare = (L1.bottom - L1.top - needed) / Math.max(names.length - 0.25, 1);
  let top = L1.top;
  return names.map((name) => {
    const height = (isTall(name) ? tall : short) + spare * 0.75;
    const placed = box(left, top, width, height);
    top += height + gap + spare * 0.25;
    return [name, placed];
  });
}

export function floorPlan(chip: Chip): FloorPlan {
  const operands = operandBoxes(chip);
  const fed = operands.filter(([name]) => name !== "FIX_QUANT_PRE").map(([, place]) => place);
  const cube = { ...VECTOR, top: L1.top, bottom: fed.at(-1)?.bottom ?? L1.bottom };
  const middle = centre(cube)[1];
  const l0c = box(746, middle - 36, chip.hasFixpipe ? 74 : 112, 72);
  const fixpipe = box(840, L1.top, 34, L1.bottom - L1.top);
  const memories = Object.entries({ GM, L2, L1, UB, L0C: l0c });
  const boxes = new Map([...memories.filter(([name]) => memoryOf(chip, name)), ...operands]);
  boxes
    .set("Cube", cube)
    .set("Vector", VECTOR)
    .set("aic_scalar", box(782, 54, 92, 20));
  if (chip.hasSplitCores) boxes.set("aiv_scalar", box(782, 429, 92, 20));
  if (chip.hasFixpipe) boxes.set("Fixpipe", fixpipe);

  const feeds = fed.map((place) => level(place.right, cube.left, centre(place)[1]));
  if (boxes.has("UB")) {
    feeds.push(level(UB.right, VECTOR.left, 393), level(VECTOR.left, UB.right, 411));
  }
  if (boxes.has("L0C")) feeds.push(level(cube.right, l0c.left, middle));
  if (chip.hasFixpipe) {
    for (const place of ["L0C", "FIX_QUANT_PRE"].flatMap((name) => boxes.get(name) ?? [])) {
      feeds.push(level(place.right, fixpipe.left, centre(place)[1]));
    }
  }
  const paths = chip.paths.flatMap((path) => {
    const [source, target] = [boxes.get(path.source), boxes.get(path.target)];
    if (!source || !target) return [];
    const outlet = path.source === "L0C" && chip.hasFixpipe ? fixpipe : source;
    return [{ path, wire: wireOf(path, outlet, target) }];
  });
  const frames = chip.hasSplitCores
    ? [CUBE_FRAME, VECTOR_FRAME]
    : [{ ...CUBE_FRAME, bottom: VECTOR_FRAME.bottom }];
  return { frames, boxes, paths, feeds };
}

function wireOf(path: DataPath, source: Box, target: Box): Wire {
  const [x] = centre(source);
  const [targetX, targetY] = centre(target);
  const upright = (at: number, from: number, to: number): Wire => ({
    points: elbows([at, from], "y", to),
    label: { at: [at, BETWEEN_CORES_Y], place: "beside" },
  });
  switch (`${path.source} ${path.target}`) {
    case "GM L1":
      return level(GM.right, L1.left, 168, GM_LABEL_X);
    case "L1 GM":
      return level(L1.left, GM.right, 276, GM_LABEL_X);
    case "GM UB":
      return level(GM.right, UB.left, 374, GM_LABEL_X);
    case "UB GM":
      return level(UB.left, GM.right, 414, GM_LABEL_X);
    case "L1 UB":
      return upright(328, L1.bottom, UB.top);
    case "UB L1":
      return upright(400, UB.top, L1.bottom);
    case "L0C GM":
      return {
        points: elbows([x + 7, source.top], "y", LANES.toGm, GM.right),
        label: { at: [GM_LABEL_X, LANES.toGm], place: "around" },
      };
    case "L0C L1":
      return {
        points: elbows([x - 7, source.top], "y", LANES.toL1, targetX, target.top),
        label: { at: [686, LANES.toL1], place: "above" },
      };
    case "L0C UB":
      return {
        points: elbows([x, source.bottom], "y", UB.top + 8, UB.right),
        label: { at: [686, UB.top + 8], place: "above" },
      };
    case "GM L0A":
    case "GM L0B":
      return {
        points: elbows([GM.right, LANES.directLoad], "x", 500, target.top + 8, target.left),
        label:
          path.target === "L0A"
            ? { at: [GM_LABEL_X, LANES.directLoad], place: "around" }
            : undefined,
      };
  }
  if (path.source === "L1" && target.left === OPERANDS.left) {
    // There is no room to label the wires of the MX scales, which share the pipe beside them.
    return level(L1.right, target.left, targetY, path.target.endsWith("MX") ? undefined : 456);
  }
  // Only a user's own path table has other moves.
  return { points: [borderToward(source, centre(target)), borderToward(target, centre(source))] };
}

function borderToward(place: Box, [toX, toY]: Point): Point {
  const [x, y] = centre(place);
  const share = Math.min(
    (place.right - x) / Math.abs(toX - x),
    (place.bottom - y) / Math.abs(toY - y),
  );
  return [x + (toX - x) * share, y + (toY - y) * share];
}
