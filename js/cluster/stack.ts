/** The chosen ranks, in the explorer, on one time axis. */

import { untracked } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer } from "../core/answer";
import { embeddedSource } from "../core/embedded";
import type { Binding } from "../core/host";
import { addChild, show, watch } from "../core/lifetime";
import { profileView } from "../core/profile-view";
import type { Summary } from "../core/source";
import { mountExplorer } from "../explorer";
import type { Choices } from "../timeline/lane-choices";
import type { Cluster } from "./model";

/** Open lanes would push the second rank out of sight. */
const OPEN_KINDS = ["host_ops", "device_stream", "communication"];

export function mountStack(root: HTMLElement, cluster: Cluster, lifetime: AbortSignal): void {
  const { source, stacked, alignOn } = cluster;
  const answer = latestAnswer(lifetime, () => {
    const ranks = stacked.value;
    // Asking for none lets the kernel free the last ones.
    if (!ranks.length && !source.hasKernel) return null;
    return source.ask("stack", { ranks, alignOn: alignOn.value });
  });
  show(lifetime, addChild(root, "npl-bar npl-stacked"), () => bar(cluster, answer.value !== null));
  const place = addChild(root, "npl-stacked-view");
  let shown = new AbortController();
  lifetime.addEventListener("abort", () => shown.abort());
  watch(lifetime, () => {
    const summary = answer.value;
    untracked(() => {
      shown.abort();
      shown = new AbortController();
      if (summary) mountRanks(place, cluster, summary, shown.signal);
    });
  });
}

function mountRanks(place: HTMLElement, cluster: Cluster, summary: Summary, lifetime: AbortSignal) {
  const bind = (trait: string, binding: Binding<unknown>) => {
    if (trait === "window") shareWindow(cluster, binding, summary.durationNs, lifetime);
    if (trait === "_lanes") binding.write(compactLanes(summary));
  };
  const source = embeddedSource(cluster.source, "timeline");
  profileView(mountExplorer)(place, { summary, source, bind, lifetime });
}

/** The window belongs to the cluster view, so that it outlasts a change of ranks. */
function shareWindow(
  { window }: Cluster,
  own: Binding<unknown>,
  endNs: number,
  lifetime: AbortSignal,
) {
  const wanted = () => window.value ?? [0, endNs];
  const differs = () => String(wanted()) !== String(own.read());
  watch(lifetime, () => {
    const span = wanted();
    untracked(() => differs() && own.write(span));
  });
  watch(lifetime, () => {
    const span = own.read() as [number, number];
    if (untracked(differs)) window.value = span;
  });
}

function compactLanes({ tracks, counters }: Summary): Choices {
  const isShown = tracks.some(({ kind }) => kind === "device_stream")
    ? (kind: string) => OPEN_KINDS.includes(kind)
    : () => true;
  const idsOf = (some: Summary["tracks"]) => some.map(({ id }) => id);
  const planes = tracks.filter(({ thread }) => thread.startsWith("Plane"));
  return {
    collapsed: idsOf(tracks.filter(({ rowCount }) => rowCount > 1)),
    hidden: [
      ...idsOf([...tracks.filter(({ kind }) => !isShown(kind)), ...planes]),
      ...counters.map((_, row) => tracks.length + row),
    ],
    pinned: [],
    folded: [],
  };
}

function bar(cluster: Cluster, isLoaded: boolean) {
  const { stacked, source, summary } = cluster;
  if (!source.hasKernel && !stacked.value.length) {
    return html`<span class="npl-muted">No ranks were stacked in a timeline when this page was saved.</span>`;
  }
  const add = ({ target }: Event) => {
    const select = target as HTMLSelectElement;
    cluster.toggle(Number(select.value));
    select.selectedIndex = 0;
  };
  const others = summary.ranks.filter((rank) => !stacked.value.includes(rank));
  const hint = stacked.value.length ? "Reading…" : "Click a rank above to stack it here.";
  return html`<b>Timeline</b>
    ${stacked.value.map((rank) =>
      source.hasKernel
        ? html`<button class="npl-button" aria-label="Unstack rank ${rank}"
            @click=${() => cluster.toggle(rank)}>Rank ${rank} ×</button>`
        : html`<span class="npl-tag">Rank ${rank}</span>`,
    )}
    <select aria-label="Stack a rank" ?hidden=${!others.length || cluster.obstacle(others[0])} @change=${add}>
      <option>Add a rank…</option>
      ${others.map((rank) => html`<option value=${rank}>Rank ${rank}</option>`)}
    </select>
    ${isLoaded || source.trouble.value ? nothing : html`<span class="npl-muted">${hint}</span>`}`;
}
