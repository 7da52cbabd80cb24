/** Keeps panels' options in the view's `_options` trait, so that a reload or a link restores them. */

import { batch, type Signal, signal } from "@preact/signals-core";
import type { Host } from "./host";

type Options = Record<string, unknown>;
/** With a list, the option takes only those values. */
export type Option = Signal<unknown> | [state: Signal<unknown>, choices: readonly unknown[]];

const same = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

function hasTypeOf(value: unknown, model: unknown): boolean {
  if (model === null) return true;
  if (value === null || value === undefined) return false;
  if (typeof model !== "object") return typeof value === typeof model;
  if (Array.isArray(model)) return Array.isArray(value);
  return Object.entries(model).every(([key, part]) => hasTypeOf((value as Options)[key], part));
}

/** Only options that differ from their first value are stored, each as `panel.name`. */
export function remember(
  { bind }: Pick<Host<unknown>, "bind">,
  panel: string,
  options: Record<string, Option>,
): void {
  const own = Object.entries(options).map(([name, option]) => {
    const [state, choices] = Array.isArray(option) ? option : [option, null];
    return { key: `${panel}.${name}`, state, choices, initial: state.peek() };
  });
  // Every panel binds the whole trait, and passes on the others' options as they are.
  const stored = signal<Options>({});
  bind<Options>("_options", {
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
        for (const { key, state, choices, initial } of own) {
          const value = all[key] ?? initial;
          const isValid = choices?.some((each) => same(each, value)) ?? hasTypeOf(value, initial);
          if (!isValid) throw new TypeError(`${key} cannot be ${JSON.stringify(value)}`);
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
