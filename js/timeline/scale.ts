/** The two horizontal spaces: nanoseconds, and pixels from the left edge of the plot area. */

import { lengthNs, type Span } from "../core/span";

export class Scale {
  readonly nsPerPx: number;

  constructor(
    readonly window: Span,
    readonly widthPx: number,
  ) {
    this.nsPerPx = lengthNs(window) / Math.max(widthPx, 1);
  }

  toPx(ns: number): number {
    return (ns - this.window.startNs) / this.nsPerPx;
  }

  toNs(px: number): number {
    return this.window.startNs + px * this.nsPerPx;
  }

  /** At least a pixel wide, and cut to `marginPx` around the plot, as SVG cannot hold huge numbers. */
  extent(span: Span, marginPx: number): [leftPx: number, rightPx: number] {
    const cut = (ns: number) =>
      Math.min(Math.max(this.toPx(ns), -marginPx), this.widthPx + marginPx);
    const leftPx = cut(span.startNs);
    return [leftPx, Math.max(cut(span.endNs), leftPx + 1)];
  }
}
