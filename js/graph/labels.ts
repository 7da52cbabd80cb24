/** The words in a box, and the size that they need. */

import { baseName, formatDuration, plural } from "../core/format";
import { FONT_FAMILY } from "../core/theme";
import { textAt } from "../core/wire";
import { ROOT, type Tree } from "./tree";

export const LINE_PX = 14;
export const INSET_PX = 10;
const WIDEST_TEXT_PX = 190;
const GAP_PX = 12;

export interface Label {
  title: string;
  time: string;
  lines: string[];
  width: number;
  height: number;
}

let ruler: CanvasRenderingContext2D | null = null;

export function textWidth(text: string, isBold = false): number {
  ruler ??= document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
  ruler.font = `${isBold ? 600 : 400} 11px ${FONT_FAMILY}`;
  return ruler.measureText(text).width;
}

/** Cut in the middle, since generated names differ at both ends. */
export function shortened(text: string, roomPx: number, isBold = false): string {
  const fullPx = textWidth(text, isBold);
  if (fullPx <= roomPx) return text;
  for (let half = Math.floor((text.length * roomPx) / fullPx / 2); half > 0; half--) {
    const cut = `${text.slice(0, half)}…${text.slice(-half)}`;
    if (textWidth(cut, isBold) <= roomPx) return cut;
  }
  return "";
}

export function groupTitle(tree: Tree, item: number): string {
  const { kind, label } = tree.group(item);
  return { subgraph: `subgraph ${label}`, scope: label, cluster: "cluster", run: `items ${label}` }[
    kind
  ];
}

export function labelOf(tree: Tree, item: number): Label {
  const [full, ...below] = tree.isGroup(item)
    ? [`▸ ${groupTitle(tree, item)}`, plural(tree.size[item], "node")]
    : nodeTexts(tree, item);
  const ns = tree.deviceNs[item];
  const time = Number.isNaN(ns) ? "" : formatDuration(ns);
  const title = shortened(full, WIDEST_TEXT_PX, true);
  const lines = below.filter(Boolean).map((line) => shortened(line, WIDEST_TEXT_PX));
  const headPx = textWidth(title, true) + (time ? GAP_PX + textWidth(time) : 0);
  const textPx = Math.max(headPx, ...lines.map((line) => textWidth(line)), 50);
  const height = (lines.length + 1) * LINE_PX + 8;
  return { title, time, lines, width: Math.ceil(textPx) + 2 * INSET_PX, height };
}

function nodeTexts(tree: Tree, node: number): string[] {
  const { nodes, parents } = tree.scene;
  const isInScope = parents[node] !== ROOT && tree.group(parents[node]).kind === "scope";
  const name = isInScope ? baseName(tree.name(node)) : tree.name(node);
  const opType = textAt(nodes.opType, node) ?? "";
  return [opType, name === opType ? "" : name, textAt(nodes.note, node) ?? ""];
}
