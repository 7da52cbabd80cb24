/** Keeps panels' options in the view's `_options` trait, so that a reload or a link restores them. */

import { batch, type Signal, signal } from "@preact/signals-core";
import { type Check, isRecord, like, oneOf } from "./checks";
import type { Host } from "./host";

type Options = Record<string, unknown>;
/** A list holds the option's only values. With neither, a value has the types of the first one. */
export type Option = Signal<unknown> | [state: Signal<unknown>, valid: readonly unknown[] | Check];

const same = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

/** Only options that differ from their first value are stored, each as `panel.name`. */
export function remember(
  { bind }: Pick<Host<unknown>, "bind">,
  panel: string,
  options: Record<string, Option>,
): void {
  const own = Object.entries(options).map(([name, option]) => {
    const [state, valid] = Array.isArray(option) ? option : [option, like(option.peek())];
    const fits = typeof valid === "function" ? valid : oneOf(valid);
    return { key: `${panel}.${name}`, state, fits, initial: state.peek() };
  });
  // Every panel binds the whole trait, and passes on the others' options as they are.
  const stored = signal<Options>({});
  bind<Options>("_options", {
    fits: (all) => isRecord(all) && own.every(({ key, fits }) => !(key in all) || fits(all[key])),
    read() {
      const all = { ...stored.value };
      for (const { key, state, initial } of own) {
        if (same(state.value, initial)) delete all[key];
        else all[key] = state.value;
      }
      return all;
    },
    write(all) {
      batch(() => {
        stored.value = all;
        for (const { key, state, fits, initial } of own) {
          const value = key in all && fits(all[key]) ? all[key] : initial;
          if (!same(value, state.peek())) state.value = value;
        }
      });
    },
  });
}

/** The values of an option that sorts a table. */
export function sortOrders(columns: { key: string }[]) {
  return columns.flatMap(({ key }) => [1, -1].map((sign) => ({ key, sign })));
}
