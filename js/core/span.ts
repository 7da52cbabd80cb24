/** Spans of time, in nanoseconds from the profile's origin. */

export interface Span {
  startNs: number;
  endNs: number;
}

/** Ten nanoseconds, or more when days into a profile a double can no longer place the pixels. */
function shortestWindowNs(near: Span): number {
  return Math.max(10, near.endNs * 2 ** -44);
}

export function lengthNs(span: Span): number {
  return span.endNs - span.startNs;
}

export function covers(outer: Span, inner: Span): boolean {
  return outer.startNs <= inner.startNs && inner.endNs <= outer.endNs;
}

export function overlaps(a: Span, b: Span): boolean {
  return a.startNs <= b.endNs && b.startNs <= a.endNs;
}

export function sameSpan(a: Span, b: Span): boolean {
  return a.startNs === b.startNs && a.endNs === b.endNs;
}

export function between(aNs: number, bNs: number): Span {
  return { startNs: Math.min(aNs, bNs), endNs: Math.max(aNs, bNs) };
}

export function hull(spans: Span[]): Span {
  return spans.reduce((all, span) => ({
    startNs: Math.min(all.startNs, span.startNs),
    endNs: Math.max(all.endNs, span.endNs),
  }));
}

export function rounded(span: Span): [number, number] {
  return [Math.round(span.startNs), Math.round(span.endNs)];
}

export function shifted(span: Span, byNs: number): Span {
  return { startNs: span.startNs + byNs, endNs: span.endNs + byNs };
}

/** Adds `share` of the length on each side. */
export function padded(span: Span, share: number): Span {
  const marginNs = Math.max(lengthNs(span) * share, (shortestWindowNs(span) - lengthNs(span)) / 2);
  return { startNs: span.startNs - marginNs, endNs: span.endNs + marginNs };
}

/** Scales the length by `factor`, leaving `anchorNs` at the same place on screen. */
export function scaled(span: Span, factor: number, anchorNs: number): Span {
  const allowed = Math.max(factor, shortestWindowNs(span) / lengthNs(span));
  return {
    startNs: anchorNs + (span.startNs - anchorNs) * allowed,
    endNs: anchorNs + (span.endNs - anchorNs) * allowed,
  };
}

/** Slides the span inside `bounds`, or gives `bounds` if it is too long. */
export function confined(span: Span, bounds: Span): Span {
  if (lengthNs(span) >= lengthNs(bounds)) return bounds;
  const overrunNs = Math.max(bounds.startNs - span.startNs, 0);
  return shifted(span, overrunNs + Math.min(bounds.endNs - span.endNs, 0));
}

/** The first index in `first..stop` that passes a test which is false and then true. */
export function firstWhere(first: number, stop: number, test: (index: number) => boolean): number {
  let [low, high] = [first, stop];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
