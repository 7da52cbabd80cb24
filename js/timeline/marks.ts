/** Merges a row's slices into marks of at least a pixel, and finds the mark under the pointer. */

import type { Marks } from "../core/source";
import { firstWhere, lengthNs, type Span } from "../core/span";
import { textAt } from "../core/wire";
import type { Match } from "../matches/list";

export interface Mark extends Span {
  /** A slice id or a match index. With a `count` over 1, that of the longest. */
  id: number;
  name: string;
  count: number;
}

/** Collects spans in order of time, merging narrow ones that start in the same bucket. */
class Merger {
  readonly marks: Mark[] = [];
  private bucket = Number.NaN;
  private longestNs = 0;

  constructor(private readonly bucketNs: number) {}

  add(id: number, name: string, startNs: number, endNs: number, count: number): void {
    const durNs = endNs - startNs;
    const bucket = durNs < this.bucketNs ? Math.floor(startNs / this.bucketNs) : Number.NaN;
    if (bucket !== this.bucket) {
      this.marks.push({ id, name, startNs, endNs, count });
      this.bucket = bucket;
      this.longestNs = durNs;
      return;
    }
    const mark = this.marks[this.marks.length - 1];
    mark.endNs = endNs;
    mark.count += count;
    if (durNs > this.longestNs) {
      mark.id = id;
      mark.name = name;
      this.longestNs = durNs;
    }
  }
}

export function sliceMarks(marks: Marks, row: number, span: Span, bucketNs: number): Mark[] {
  const { id, name, startNs, endNs, count } = marks;
  const merger = new Merger(bucketNs);
  const isReached = (index: number) =>
    marks.row[index] > row || (marks.row[index] === row && endNs[index] >= span.startNs);
  let index = firstWhere(0, id.length, isReached);
  for (; marks.row[index] === row && startNs[index] <= span.endNs; index++) {
    merger.add(id[index], textAt(name, index) ?? "", startNs[index], endNs[index], count[index]);
  }
  return merger.marks;
}

export function bandMarks(matches: Match[], span: Span, bucketNs: number): Mark[] {
  const merger = new Merger(bucketNs);
  let at = firstWhere(0, matches.length, (index) => matches[index].endNs >= span.startNs);
  for (; matches[at]?.startNs <= span.endNs; at++) {
    const { index, api, startNs, endNs } = matches[at];
    merger.add(index, api, startNs, endNs, 1);
  }
  return merger.marks;
}

/** The mark at a time, or the nearest within `reachNs`, so that hairlines can be hit. */
export function markAt(marks: Mark[], ns: number, reachNs: number): Mark | undefined {
  const after = firstWhere(0, marks.length, (index) => marks[index].endNs >= ns);
  const distance = (mark: Mark) => Math.max(mark.startNs - ns, ns - mark.endNs, 0);
  return [marks[after], marks[after - 1]]
    .filter((mark) => mark && distance(mark) <= reachNs)
    .sort((a, b) => distance(a) - distance(b) || lengthNs(a) - lengthNs(b))[0];
}
