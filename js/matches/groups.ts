/** One card per API, with the time that its matches involve. */

import { batch } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { formatCount, formatDuration, plural } from "../core/format";
import type { Store } from "../core/store";
import type { MatchGroup } from "./list";

export function groupList(store: Store) {
  const { matches, summary } = store;
  const missing = summary.matchCount - matches.all.value.length;
  return html`
    <button
      class="npl-match-group"
      aria-current=${matches.filter.value.api === null}
      @click=${() => matches.refine({ api: null })}
    >
      <span class="npl-match-line">
        <b class="npl-fill">All APIs</b>${formatCount(matches.found.value.length)}×
      </span>
    </button>
    ${matches.groups.value.map((group) => card(store, group))}
    ${missing ? html`<p class="npl-muted">Loading ${plural(missing, "more match", "more matches")}…</p>` : nothing}
    ${summary.matchNotes.map((note) => html`<p class="npl-muted">${note}</p>`)}
  `;
}

function card(store: Store, group: MatchGroup) {
  const [first] = group.matches;
  const choose = () =>
    batch(() => {
      store.matches.refine({ api: group.api });
      store.goToMatch(first.index);
    });
  const device = Number.isNaN(group.deviceNs) ? "" : ` · device ${formatDuration(group.deviceNs)}`;
  return html`<button
    class="npl-match-group"
    data-npulens="match"
    data-start-ns=${first.startNs}
    data-end-ns=${first.endNs}
    aria-current=${store.matches.filter.value.api === group.api}
    style="border-left-color:${store.matches.colorOf(group.api)}"
    @click=${choose}
  >
    <span class="npl-match-line">
      <b class="npl-clip npl-fill" title=${group.api}>${group.api}</b>
      ${formatCount(group.matches.length)}×
    </span>
    <span class="npl-clip npl-code" title=${group.ops}>${group.ops}</span>
    <span class="npl-match-line npl-muted">
      <span class="npl-clip npl-fill">host ${formatDuration(group.hostNs)}${device}</span>
      ${group.note ? html`<span class="npl-tag">${group.note}</span>` : nothing}
    </span>
  </button>`;
}
