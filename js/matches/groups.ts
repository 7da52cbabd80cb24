/** One card per API and under it one line per place in the source, with the time they involve. */

import { batch } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { fitTag } from "../advice/parts";
import { whileWaiting } from "../core/answer";
import {
  baseName,
  formatCount,
  formatDuration,
  formatShare,
  plural,
  shortApi,
} from "../core/format";
import { groupRanked, type MatchGroup } from "../core/match-list";
import { prose } from "../core/prose";
import type { Store } from "../core/store";

const SOURCES_IN_BRIEF = 3;

export function groupList(store: Store) {
  const { matches, summary } = store;
  const missing = matches.missing.value;
  return html`
    <div class="npl-match-line npl-match-all">
      <button
        class="npl-match-group"
        aria-current=${matches.filter.value.api === null}
        @click=${() => matches.refine({ api: null })}
      ><span><b>All APIs</b> ${formatCount(matches.found.value.length)}×</span></button>
      ${hiddenToggle(store)}
    </div>
    ${matches.groups.value.map((group) => [card(store, group), sourceLines(store, group)])}
    ${missing ? html`<p class="npl-muted">${whileWaiting(store.source, `Loading ${plural(missing, "more match", "more matches")}…`)}</p>` : nothing}
    ${summary.matchNotes.map((note) => html`<p class="npl-muted">${prose(note)}</p>`)}
  `;
}

function hiddenToggle({ matches, summary }: Store) {
  if (!summary.hiddenCount) return nothing;
  const isOn = matches.showsHidden.value;
  return html`<button
    class="npl-button"
    aria-pressed=${isOn}
    title="Suggestions that the vendor has deprecated, or that fuse nothing"
    @click=${() => matches.showHidden(!isOn)}
  >Show ${formatCount(summary.hiddenCount)} hidden</button>`;
}

/** Device time, or host time when there is none, and its share of a step. */
function timeInvolved({ summary }: Store, { hostNs, deviceNs }: MatchGroup): string {
  const [kind, ns] = Number.isNaN(deviceNs) ? ["host", hostNs] : ["device", deviceNs];
  const share = summary.stepsNs ? ` (${formatShare(ns / summary.stepsNs)})` : "";
  return `${kind} ${formatDuration(ns)}${share}`;
}

function verdict({ matches }: MatchGroup) {
  const [{ hidden, fit, fitReason }] = matches;
  if (hidden) return html`<span class="npl-tag">${hidden}</span>`;
  if (matches.every((match) => match.fit === fit)) return fitTag(fit, fit, fitReason);
  const fitting = matches.filter((match) => match.fit === "fits").length;
  return fitTag("unknown", `${formatCount(fitting)} fit`);
}

function chooser(store: Store, { matches: [first] }: MatchGroup, source: string | null) {
  return () =>
    batch(() => {
      store.matches.refine({ api: first.api, source });
      store.goToMatch(first.index);
    });
}

function card(store: Store, group: MatchGroup) {
  const [{ api, startNs, endNs }] = group.matches;
  const filter = store.matches.filter.value;
  const host = Number.isNaN(group.deviceNs) ? "" : `· host ${formatDuration(group.hostNs)}`;
  const time = timeInvolved(store, group);
  const parts = [...time.split(/ (?=\()/), host].map((part) => html`<span>${part}</span> `);
  return html`<button
    class="npl-match-group"
    data-npulens="match"
    data-start-ns=${startNs}
    data-end-ns=${endNs}
    aria-current=${filter.api === api && filter.source === null}
    style="border-left-color:${store.matches.colorOf(api)}"
    @click=${chooser(store, group, null)}
  >
    <span class="npl-match-line">
      <b class="npl-clip npl-fill" title=${api}>${shortApi(api)}</b>
      ${formatCount(group.matches.length)}×
    </span>
    <span class="npl-match-line">
      <span class="npl-match-times npl-muted npl-fill" title="Time involved, and its share of a step: ${time} ${host}"
        >${parts}</span>
      ${verdict(group)}
    </span>
  </button>`;
}

function sourceLines(store: Store, { matches }: MatchGroup) {
  const filter = store.matches.filter.value;
  const [{ api }] = matches;
  const located = matches.filter((match) => match.source !== null);
  const places = groupRanked(located, (match) => match.source);
  const listed = filter.api === api ? places : places.slice(0, SOURCES_IN_BRIEF);
  return listed.map((place) => {
    const [{ source, startNs, endNs }] = place.matches;
    return html`<button
      class="npl-match-source npl-match-line"
      data-npulens="match"
      data-start-ns=${startNs}
      data-end-ns=${endNs}
      aria-current=${filter.api === api && filter.source === source}
      title="${source}\n${timeInvolved(store, place)}"
      style="border-left-color:${store.matches.colorOf(api)}"
      @click=${chooser(store, place, source)}
    >
      <span class="npl-clip npl-fill npl-code">${baseName(source ?? "")}</span>
      <span class="npl-muted npl-number"
        >${formatDuration(Number.isNaN(place.deviceNs) ? place.hostNs : place.deviceNs)}</span>
      ${formatCount(place.matches.length)}×
    </button>`;
  });
}
