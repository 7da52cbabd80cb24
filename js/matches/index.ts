/** The match panel: APIs, their occurrences, and the chosen occurrence explained. */

import { computed } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { baseName, formatCount, formatDuration, formatTime, UNKNOWN } from "../core/format";
import { addChild, show, watch } from "../core/lifetime";
import type { Match, SortKey } from "../core/match-list";
import { isMatchFilter } from "../core/match-list";
import { remember, sortOrders } from "../core/options";
import type { Panel } from "../core/panel";
import { prose } from "../core/prose";
import { lengthNs } from "../core/span";
import type { Store } from "../core/store";
import { mountVirtualList } from "../core/virtual-list";
import { explanation } from "./explanation";
import { groupList } from "./groups";
import { toolbar } from "./toolbar";
import "./matches.css";

const COLUMNS: { key: SortKey; label: string; style?: string }[] = [
  { key: "name", label: "Ops" },
  { key: "source", label: "Source" },
  { key: "start", label: "Start", style: "npl-number" },
  { key: "duration", label: "Host time", style: "npl-number" },
  { key: "device", label: "Device time", style: "npl-number" },
  { key: "process", label: "Process", style: "npl-if-wide" },
  { key: "thread", label: "Thread", style: "npl-if-wide" },
];

export const mountMatches: Panel = (element, context) => {
  const { store, lifetime } = context;
  const { matches, summary } = store;
  if (!summary.matchCount) {
    const notes = ["No run of ops fits an affinity rule.", ...summary.matchNotes];
    show(lifetime, element, () => html`<p class="npl-empty">${prose(notes.join(" "))}</p>`);
    return;
  }
  remember(context, "matches", {
    filter: [matches.filter, isMatchFilter],
    sort: [matches.sort, sortOrders(COLUMNS)],
    hidden: matches.showsHidden,
  });
  const chosen = computed(() => {
    const selection = store.selection.value;
    return selection?.kind === "match" ? matches.at(selection.index) : undefined;
  });
  const position = computed(() => (chosen.value ? matches.listed.value.indexOf(chosen.value) : -1));

  const panel = addChild(element, "npl-matches");
  show(lifetime, addChild(panel, "npl-match-groups"), () => groupList(store));
  const table = addChild(panel, "npl-match-table");
  show(lifetime, addChild(table, "npl-bar"), () => toolbar(store, position.value));
  show(lifetime, addChild(table, "npl-head"), () => headings(store));
  const list = mountVirtualList(addChild(table, "npl-rows"), lifetime, {
    count: () => matches.listed.value.length,
    row: (row) => occurrence(store, matches.listed.value[row], row === position.value),
    empty: () =>
      matches.all.value.length
        ? "No match passes the filters."
        : "The only matches are hidden, because they are deprecated or bring no gain.",
  });
  const aside = addChild(panel, "npl-explanation");
  show(lifetime, aside, () => {
    aside.hidden = position.value < 0;
    return chosen.value ? explanation(chosen.value) : nothing;
  });
  watch(lifetime, () => {
    const row = position.value;
    // A hidden list cannot scroll, so wait for the tab to show.
    if (row >= 0 && store.tab.value === "matches") requestAnimationFrame(() => list.scrollTo(row));
  });
};

function headings({ matches }: Store) {
  const sort = matches.sort.value;
  const reorder = (key: SortKey) => {
    const isDescending = key === sort.key ? sort.sign > 0 : key === "duration" || key === "device";
    matches.sort.value = { key, sign: isDescending ? -1 : 1 };
  };
  const [first, ...others] = COLUMNS.map(
    ({ key, label, style }) =>
      html`<button class="npl-clip ${style}" aria-pressed=${key === sort.key} @click=${() => reorder(key)}
        >${label}${key === sort.key ? (sort.sign > 0 ? " ↑" : " ↓") : nothing}</button>`,
  );
  // A narrow table hides some columns, which must still be there to sort by.
  const menu = html`<select class="npl-if-narrow" aria-label="Sort by"
    @change=${(event: Event) => reorder((event.target as HTMLSelectElement).value as SortKey)}>
    ${COLUMNS.map(({ key, label }) => html`<option value=${key} .selected=${live(key === sort.key)}>by ${label.toLowerCase()}</option>`)}
  </select>`;
  return html`<div class="npl-row"><span class="npl-match-line">${first}${menu}</span>${others}</div>`;
}

function occurrence(store: Store, match: Match, isChosen: boolean) {
  const track = store.summary.tracks[match.track];
  const stepNs = lengthNs(store.whole) < 1e6 ? 1 : 1000;
  return html`<button
    class="npl-row"
    data-npulens="match"
    data-start-ns=${match.startNs}
    data-end-ns=${match.endNs}
    aria-current=${isChosen}
    @click=${() => store.goToMatch(match.index)}
  >
    <span class="npl-clip" title="${match.ops}\n→ ${match.api}">
      <i class="npl-swatch" style="background:${store.matches.colorOf(match.api)}"></i> ${match.ops}
    </span>
    <span class="npl-clip" title=${match.source ?? "No call stack was recorded"}
      >${baseName(match.source ?? UNKNOWN)}</span>
    <span class="npl-number">${formatTime(match.startNs, stepNs)}</span>
    <span class="npl-number">${formatDuration(match.hostNs)}</span>
    <span class="npl-number">${formatDuration(match.deviceNs)}</span>
    <span class="npl-clip npl-muted npl-if-wide" title=${track.process}>${track.process}</span>
    <span class="npl-clip npl-muted npl-if-wide" title=${track.thread}
      >${track.thread.replace(/^thread /i, "")}</span>
  </button>`;
}

export function matchesTabLabel({ summary }: Store): string {
  return `Matches (${formatCount(summary.matchCount - summary.hiddenCount)})`;
}
