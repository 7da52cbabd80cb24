/** A scrolling list that renders only the rows in sight. */

import { html } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";
import { scrollTopOf, show, sizeOf } from "./lifetime";

export const LIST_ROW_PX = 24;
const SPARE_ROWS = 4;

export interface VirtualList {
  scrollTo(row: number): void;
}

export function mountVirtualList(
  element: HTMLElement,
  lifetime: AbortSignal,
  content: { count(): number; row(index: number): unknown; empty(): unknown },
): VirtualList {
  const size = sizeOf(element, lifetime);
  const scrollTop = scrollTopOf(element, lifetime);
  show(lifetime, element, () => {
    const count = content.count();
    if (!count) return html`<p class="npl-empty">${content.empty()}</p>`;
    const inSight = Math.ceil(size.value.height / LIST_ROW_PX) + 2 * SPARE_ROWS;
    const top = Math.floor(scrollTop.value / LIST_ROW_PX) - SPARE_ROWS;
    const first = Math.max(0, Math.min(top, count - inSight));
    const indices = Array.from({ length: Math.min(inSight, count - first) }, (_, at) => first + at);
    const rows = indices.map((index) => content.row(index));
    // Keyed, so that the focus stays with its row as the list scrolls.
    const keyed = repeat(
      rows,
      (_, at) => indices[at],
      (row) => row,
    );
    const style = `height:${count * LIST_ROW_PX}px;padding-top:${first * LIST_ROW_PX}px`;
    return html`<div style=${style}>${keyed}</div>`;
  });
  return {
    scrollTo(row) {
      // Not `size`, which lags a frame when the same click has made the list shorter.
      const lowest = (row + 1) * LIST_ROW_PX - element.clientHeight;
      element.scrollTop = Math.min(Math.max(element.scrollTop, lowest), row * LIST_ROW_PX);
    },
  };
}
