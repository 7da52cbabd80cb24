/** Merges a row's spans into marks of at least a pixel, and finds the mark under the pointer. */

import type { Match } from "../core/match-list";
import type { CounterMarks, Marks } from "../core/source";
import { firstWhere, lengthNs, type Span } from "../core/span";
import { textAt } from "../core/wire";

export interface Mark extends Span {
  /** A slice id or a match index. With a `count` over 1, that of the heaviest. */
  id: number;
  name: string;
  count: number;
  /** The duration of the longest slice, or a counter's highest value. */
  weight: number;
}

/**
 * Takes spans in order of time, and merges narrow ones that start in the same bucket.
 * `model/runs.py` has the same rule.
 */
export function merged<M extends Omit<Mark, "name">>(
  first: number,
  stop: number,
  bucketNs: number,
  at: (index: number) => M,
): M[] {
  const marks: M[] = [];
  let lastBucket = Number.NaN;
  for (let index = first; index < stop; index++) {
    const mark = at(index);
    const bucket = lengthNs(mark) < bucketNs ? Math.floor(mark.startNs / bucketNs) : Number.NaN;
    if (bucket === lastBucket) {
      const last = marks[marks.length - 1];
      const kept = mark.weight > last.weight ? mark : last;
      [kept.startNs, kept.endNs, kept.count] = [last.startNs, mark.endNs, last.count + mark.count];
      marks[marks.length - 1] = kept;
    } else {
      marks.push(mark);
      lastBucket = bucket;
    }
  }
  return marks;
}

function rangeOf(marks: Marks | CounterMarks, row: number, span: Span): [number, number] {
  const firstPast = (test: (index: number) => boolean) =>
    firstWhere(0, marks.row.length, (i) => marks.row[i] > row || (marks.row[i] === row && test(i)));
  return [
    firstPast((index) => marks.endNs[index] >= span.startNs),
    firstPast((index) => marks.startNs[index] > span.endNs),
  ];
}

export function sliceMarks(marks: Marks, row: number, span: Span, bucketNs: number): Mark[] {
  return merged(...rangeOf(marks, row, span), bucketNs, (index) => ({
    id: marks.id[index],
    name: textAt(marks.name, index) ?? "",
    startNs: marks.startNs[index],
    endNs: marks.endNs[index],
    count: marks.count[index],
    weight: marks.endNs[index] - marks.startNs[index],
  }));
}

export function counterMarks(marks: CounterMarks, row: number, span: Span, bucketNs: number) {
  return merged(...rangeOf(marks, row, span), bucketNs, (index) => ({
    id: index,
    name: "",
    startNs: marks.startNs[index],
    endNs: marks.endNs[index],
    count: marks.count[index],
    weight: marks.value[index],
  }));
}

export function bandMarks(matches: Match[], span: Span, bucketNs: number): Mark[] {
  const first = firstWhere(0, matches.length, (at) => matches[at].endNs >= span.startNs);
  const stop = firstWhere(first, matches.length, (at) => matches[at].startNs > span.endNs);
  return merged(first, stop, bucketNs, (at) => {
    const { index, api, startNs, endNs } = matches[at];
    return { id: index, name: api, startNs, endNs, count: 1, weight: endNs - startNs };
  });
}

/** The mark at a time, or the nearest within `reachNs`, so that hairlines can be hit. */
export function markAt(marks: Mark[], ns: number, reachNs: number): Mark | undefined {
  const after = firstWhere(0, marks.length, (index) => marks[index].endNs >= ns);
  const distance = (mark: Mark) => Math.max(mark.startNs - ns, ns - mark.endNs, 0);
  return [marks[after], marks[after - 1]]
    .filter((mark) => mark && distance(mark) <= reachNs)
    .sort((a, b) => distance(a) - distance(b) || lengthNs(a) - lengthNs(b))[0];
}
