/** Effects and observers that end when a view's abort signal fires. */

import { effect, type ReadonlySignal, signal } from "@preact/signals-core";
import { render } from "lit-html";

export function watch(lifetime: AbortSignal, run: () => void): void {
  lifetime.addEventListener("abort", effect(run));
}

/** Renders a template again whenever a signal that it read changes. */
export function show(lifetime: AbortSignal, container: HTMLElement, template: () => unknown): void {
  watch(lifetime, () => {
    render(template(), container);
  });
}

export interface Size {
  width: number;
  height: number;
}

/** The size inside any scroll bars. It keeps its last value while the element is hidden. */
export function sizeOf(element: HTMLElement, lifetime: AbortSignal): ReadonlySignal<Size> {
  const size = signal({ width: 0, height: 0 });
  const observer = new ResizeObserver(() => {
    const { clientWidth: width, clientHeight: height } = element;
    if (width > 0 && (width !== size.value.width || height !== size.value.height)) {
      size.value = { width, height };
    }
  });
  observer.observe(element);
  lifetime.addEventListener("abort", () => observer.disconnect());
  return size;
}

export function scrollTopOf(element: HTMLElement, lifetime: AbortSignal): ReadonlySignal<number> {
  const top = signal(0);
  const update = () => {
    top.value = element.scrollTop;
  };
  element.addEventListener("scroll", update, { signal: lifetime, passive: true });
  return top;
}

export function addChild(parent: HTMLElement, className: string): HTMLDivElement {
  const child = parent.appendChild(document.createElement("div"));
  child.className = className;
  return child;
}
