/** What a view needs from where it runs: a notebook, or a saved page. */

import type { Signal } from "@preact/signals-core";
import type { Check } from "./checks";
import type { Feature } from "./feature";
import type { Source } from "./source";

export interface Binding<T> {
  /** Read inside an effect, so that a change of its signals is passed on. */
  read(): T;
  write(value: T): void;
  /** Whether a link may set this value. By default it must have the types of the saved one. */
  fits?: Check;
}

export function mirror<T>(state: Signal<T>, fits?: Check): Binding<T> {
  return {
    fits,
    read: () => state.value,
    write(value) {
      state.value = value;
    },
  };
}

export interface Host<Summary> {
  /** The first picture, from the `summary()` of the view's Python source. */
  summary: Summary;
  source: Source;
  /** Keeps a synchronised trait equal to some state of the view, starting from the trait. */
  bind<T>(trait: string, binding: Binding<T>): void;
  features: readonly Feature[];
  lifetime: AbortSignal;
}

export type MountView<Summary> = (parent: HTMLElement, host: Host<Summary>) => void;
