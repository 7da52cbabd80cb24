/** Short names for the rows of a table, no two of which read alike. */

import { listName } from "./format";
import { groupBy } from "./group-by";

/** About what a name column shows. */
const VISIBLE_LETTERS = 44;
const KEPT_LETTERS = 30;
const INNER_NAMESPACES = /(?<=[<(, ])(?:(?:\w+|\(anonymous namespace\))::)+/g;

export function rowNames(labels: string[]): string[] {
  const short = labels.map((label) => listName(label).replace(INNER_NAMESPACES, ""));
  const uses = groupBy(short, (name) => name);
  const names = short.map((name, row) => (uses.get(name)?.length === 1 ? name : labels[row]));
  const seen = new Map<string, number>();
  return withDifferencesInSight(names).map((name) => {
    const count = (seen.get(name) ?? 0) + 1;
    seen.set(name, count);
    return count > 1 ? `(${count}) ${name}` : name;
  });
}

/** Leaves out the middle of a long beginning that several names share, as C++ templates do. */
function withDifferencesInSight(names: string[]): string[] {
  const result = [...names];
  const alike = groupBy([...names.keys()], (row) => names[row].slice(0, VISIBLE_LETTERS));
  for (const rows of alike.values()) {
    const texts = rows.map((row) => names[row]);
    const from = firstDifferingWord(texts);
    if (from <= KEPT_LETTERS + 1) continue;
    const ends = withDifferencesInSight(texts.map((text) => text.slice(from)));
    for (const [at, row] of rows.entries()) {
      result[row] = `${texts[0].slice(0, KEPT_LETTERS)}…${ends[at]}`;
    }
  }
  return result;
}

/** 0 if the texts are all the same. */
function firstDifferingWord(texts: string[]): number {
  const sorted = texts.toSorted();
  const [first, last] = [sorted[0], sorted[sorted.length - 1]];
  if (first === last) return 0;
  let shared = 0;
  while (first[shared] === last[shared]) shared++;
  return first.slice(0, shared).replace(/[\p{L}\d×]{1,12}$/u, "").length;
}
