/** Joins the pieces in which a stage arrives. `views/graph/pieces.py` cuts them. */

import type { Source } from "../core/source";
import { type ListColumn, type TextColumn, textAt } from "../core/wire";
import type { Scene, Side, Stage, StagePiece } from "./data";

type Numbers = Int32Array | Float64Array;
type Column = Numbers | TextColumn | ListColumn;

/** `given` is the first piece, if the caller has it already. */
export async function loadStage(
  source: Source,
  step: number | null,
  side: Side,
  given?: StagePiece,
): Promise<Stage> {
  const first = given ?? (await source.ask("stage", { step, side, piece: 0 }));
  const pieces = [first];
  for (let piece = 1; piece < first.pieces; piece++) {
    pieces.push(await source.ask("stage", { step, side, piece }));
  }
  const groups = joinTables(pieces.map((piece) => piece.groups));
  const scene: Scene = {
    nodes: joinTables(pieces.map((piece) => piece.nodes)),
    groups: Array.from(groups.kind.codes, (_, group) => ({
      kind: textAt(groups.kind, group) as Scene["groups"][number]["kind"],
      label: textAt(groups.label, group) ?? "",
    })),
    parents: joinTables(pieces.map((piece) => piece.items)).parent,
    edges: joinTables(pieces.map((piece) => piece.edges)),
  };
  const findings = joinTables(pieces.map((piece) => piece.findings));
  return { summary: first.summary, isChanged: first.isChanged, findings, scene };
}

export function joinTables<T extends Record<keyof T, Column>>(tables: T[]): T {
  const names = Object.keys(tables[0]) as (keyof T)[];
  return Object.fromEntries(
    names.map((name) => [name, joinColumns(tables.map((table) => table[name]))]),
  ) as T;
}

function joinColumns(parts: Column[]): Column {
  if ("codes" in parts[0]) return joinTexts(parts as TextColumn[]);
  if ("ends" in parts[0]) return joinLists(parts as ListColumn[]);
  return joinNumbers(parts as Numbers[]);
}

function joinNumbers<T extends Numbers>(parts: T[]): T {
  const Kind = parts[0] instanceof Int32Array ? Int32Array : Float64Array;
  const joined = new Kind(parts.reduce((count, part) => count + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined as T;
}

function joinTexts(parts: TextColumn[]): TextColumn {
  const values = [...new Set(parts.flatMap((part) => part.values))].sort();
  const codeOf = new Map(values.map((value, code) => [value, code]));
  const codes = parts.map((part) => part.codes.map((code) => codeOf.get(part.values[code]) ?? -1));
  return { codes: joinNumbers(codes), values };
}

function joinLists(parts: ListColumn[]): ListColumn {
  let offset = 0;
  const ends = parts.map((part) => {
    const shifted = part.ends.map((end) => end + offset);
    offset += part.items.length;
    return shifted;
  });
  return { ends: joinNumbers(ends), items: joinNumbers(parts.map((part) => part.items)) };
}
