/** What the lane of layers draws. Its cost follows pixels, not runs. */

import { firstWhere, type Span } from "../core/span";

export interface Runs {
  startNs: Float64Array;
  durNs: Float64Array;
  phase: { codes: Int32Array };
}

/** The runs `first` to `last`. */
export interface Mark extends Span {
  first: number;
  last: number;
}

/** Runs that start within `bucketNs` of each other, in one phase, are one mark. */
export function marksIn({ startNs, durNs, phase }: Runs, window: Span, bucketNs: number): Mark[] {
  const startsAfter = (ns: number, from: number) =>
    firstWhere(from, startNs.length, (row) => startNs[row] > ns);
  const marks: Mark[] = [];
  let first = Math.max(startsAfter(window.startNs, 0) - 1, 0);
  while (first < startNs.length && startNs[first] <= window.endNs) {
    let last = startsAfter(startNs[first] + bucketNs, first) - 1;
    const standsAlone = durNs[last] >= bucketNs || phase.codes[last] !== phase.codes[first];
    if (last > first && standsAlone) last--;
    const endNs = startNs[last] + durNs[last];
    if (endNs >= window.startNs) marks.push({ first, last, startNs: startNs[first], endNs });
    first = last + 1;
  }
  return marks;
}

/** `[0, 1, 2, 5]` as "0–2, 5". Evenly spaced layers show their spacing. */
export function numberList(numbers: number[]): string {
  const gap = numbers[1] - numbers[0];
  if (numbers.length > 4 && gap > 1 && numbers.every((n, at) => n === numbers[0] + at * gap)) {
    return `${numbers[0]}, ${numbers[1]}, … ${numbers.at(-1)}`;
  }
  const firsts = numbers.filter((n, at) => numbers[at - 1] !== n - 1);
  const lasts = numbers.filter((n, at) => numbers[at + 1] !== n + 1);
  return firsts.map((n, at) => (n === lasts[at] ? n : `${n}–${lasts[at]}`)).join(", ");
}
