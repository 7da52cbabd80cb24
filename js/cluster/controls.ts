/** Controls that the view's pictures share. */

import { batch } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { formatCount } from "../core/format";
import type { Cluster } from "./model";

export function select<T>(
  label: string,
  options: [value: T, text: string][],
  chosen: T,
  choose: (value: T) => void,
) {
  const change = ({ target }: Event) =>
    choose(options[(target as HTMLSelectElement).selectedIndex][0]);
  return html`<select aria-label=${label} @change=${change}>
    ${options.map(([value, text]) => html`<option .selected=${live(value === chosen)}>${text}</option>`)}
  </select>`;
}

export function listedRanks(ranks: number[]): string {
  const shown = ranks.length > 4 ? [ranks[0], ranks[1], "…", ranks.at(-1)] : ranks;
  return `${ranks.length > 1 ? "ranks" : "rank"} ${shown.join(", ")}`;
}

/** A name, and then one of the groups that have it. */
export function groupFilter({ summary: { groups }, groupName, groupId }: Cluster) {
  if (groups.length < 2) return nothing;
  const name = groups.find((each) => each.groupId === groupId.value)?.name ?? groupName.value;
  const names = new Map(groups.map((each) => [each.name, each.isInferred ? " (inferred)" : ""]));
  const alike = groups.filter((each) => each.name === name);
  const choose = (chosenName: string | null, id: number | null) =>
    batch(() => {
      groupName.value = chosenName;
      groupId.value = id;
    });
  const byName = select<string | null>(
    "Group",
    [[null, "All groups"], ...Array.from(names, ([n, note]): [string, string] => [n, n + note])],
    name,
    (chosen) => choose(chosen, null),
  );
  if (alike.length < 2) return html`${byName}`;
  return html`${byName}${select<number | null>(
    "Members",
    [
      [null, `All ${formatCount(alike.length)}`],
      ...alike.map((each): [number, string] => [each.groupId, listedRanks(each.ranks)]),
    ],
    groupId.value,
    (id) => choose(name, id),
  )}`;
}

export function legendItem(color: string, label: string) {
  return html`<span><i class="npl-swatch" style="background:${color}"></i> ${label}</span>`;
}
