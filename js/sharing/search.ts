/** Search in a saved page, as `views/search/finder.py` does it. */

import type { Hit, Query } from "../core/search";
import type { BlockRequest, Questions } from "../core/source";
import { firstWhere } from "../core/span";
import { answerBlock } from "./block";
import { membersIn } from "./groupings";
import { filterNames } from "./name-filter";
import type { SavedView } from "./saved-view";

const results = new WeakMap<Query, Promise<number[]>>();

async function find(query: Query, saved: SavedView): Promise<Iterable<number>> {
  if (query.kind === "marked") return saved.ask("marked", {});
  if (query.kind === "group") {
    const codes = new Set(query.codes);
    const { members } = await membersIn(saved, query);
    // In a flame graph, a task is a member of its root too.
    return new Set(members.filter(({ code }) => codes.has(code)).map(({ id }) => id));
  }
  const { id, name } = (await saved.slices()).columns;
  const isFound = await filterNames(name.values, query.text, query.kind === "regex");
  return id.filter((_, at) => isFound[name.codes[at]]);
}

/** Positions among the kept slices, in order of time. */
function positions(query: Query, saved: SavedView): Promise<number[]> {
  const inTimeOrder = async () => {
    const slices = await saved.slices();
    const { startNs } = slices.columns;
    return Array.from(await find(query, saved), (id) => slices.positionOf(id))
      .filter((at) => at >= 0)
      .sort((a, b) => startNs[a] - startNs[b] || a - b);
  };
  const result = results.get(query) ?? inTimeOrder();
  results.set(query, result);
  return result;
}

export async function answerHit(
  { query, position, fromNs }: Questions["hit"][0],
  saved: SavedView,
): Promise<Hit> {
  const { id, startNs } = (await saved.slices()).columns;
  try {
    const found = await positions(query, saved);
    const count = found.length;
    if (!count) return { count };
    const wanted = position ?? firstWhere(0, count, (at) => startNs[found[at]] >= fromNs);
    const wrapped = (wanted + count) % count;
    return { count, position: wrapped, id: id[found[wrapped]] };
  } catch (error) {
    return { count: 0, error: (error as Error).message };
  }
}

export async function answerHits(request: BlockRequest & { query: Query }, saved: SavedView) {
  const { columns, rows } = await saved.slices();
  const hitRows = rows.map((): number[] => []);
  // `answerHit` reports what went wrong.
  for (const at of await positions(request.query, saved).catch(() => [])) {
    hitRows[columns.row[at]].push(at);
  }
  const marks = { ...columns, count: new Int32Array(columns.id.length).fill(1) };
  return answerBlock(request, { marks, rows: hitRows.map((row) => Int32Array.from(row)) });
}
