/** Finds nodes by name, by another name such as that of a node they replace, or by op type. */

import { baseName } from "../core/format";
import { type TextColumn, textAt } from "../core/wire";
import type { Nodes } from "./data";

type Searched = Pick<Nodes, "name" | "otherNames" | "opType">;

/** The best first: a whole name, a whole other name or op type, and then parts of them. */
export function findNodes({ name, otherNames, opType }: Searched, query: string): number[] {
  const typed = query.trim();
  const text = typed.toLowerCase();
  if (!text) return [];
  const having = ({ codes, values }: TextColumn, test: (value: string) => boolean) => {
    const fits = values.map((value) => test(value.toLowerCase()));
    return (node: number) => fits[codes[node]];
  };
  const contains = (value: string) => value.includes(text);
  const tests = [
    (node: number) => textAt(name, node) === typed,
    having(name, (value) => value === text),
    having(otherNames, (value) => contains(value) && value.split("\n").includes(text)),
    having(name, (value) => contains(value) && baseName(value) === text),
    having(opType, (value) => value === text),
    having(name, contains),
    having(otherNames, contains),
    having(opType, contains),
  ];
  const ranks = tests.map((): number[] => []);
  for (const node of name.codes.keys()) ranks[tests.findIndex((test) => test(node))]?.push(node);
  return ranks.flat();
}

/** The other name that found a node, if its own name does not show why it was found. */
export function foundAs(
  { name, otherNames }: Searched,
  node: number,
  query: string,
): string | null {
  const text = query.trim().toLowerCase();
  if (textAt(name, node)?.toLowerCase() === text) return null;
  const others = textAt(otherNames, node)?.split("\n") ?? [];
  const whole = others.find((other) => other.toLowerCase() === text);
  if (whole || textAt(name, node)?.toLowerCase().includes(text)) return whole ?? null;
  return others.find((other) => other.toLowerCase().includes(text)) ?? null;
}
