/** The chosen ranks, in the explorer, on one time axis. */

import { type Signal, untracked } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer } from "../core/answer";
import { embeddedSource } from "../core/embedded";
import type { Binding, Host } from "../core/host";
import { addChild, show, watch } from "../core/lifetime";
import { profileView } from "../core/profile-view";
import type { Summary } from "../core/source";
import { mountExplorer } from "../explorer";
import type { Choices } from "../timeline/lane-choices";
import type { Cluster } from "./model";

/** More lanes would push the second rank out of sight. */
const SHOWN_KINDS = ["host_ops", "device_stream", "communication"];

export function mountStack(root: HTMLElement, cluster: Cluster, host: Host<unknown>): void {
  const { lifetime } = host;
  const { source, stacked, alignOn } = cluster;
  const answer = latestAnswer(lifetime, () => {
    const ranks = stacked.value;
    // Asking for none lets the kernel free the last ones.
    if (!ranks.length && !source.hasKernel) return null;
    return source.ask("stack", { ranks, alignOn: alignOn.value });
  });
  show(lifetime, addChild(root, "npl-bar npl-stacked"), () => bar(cluster, answer.value !== null));
  const place = addChild(root, "npl-stacked-view");
  let shown: AbortController | null = null;
  lifetime.addEventListener("abort", () => shown?.abort());
  watch(lifetime, () => {
    const summary = answer.value;
    untracked(() => {
      if (shown) {
        shown.abort();
        // Its ids and times were those of the last stack.
        cluster.selected.value = null;
      }
      shown = summary && new AbortController();
      if (summary && shown)
        mountRanks(place, cluster, summary, { ...host, lifetime: shown.signal });
    });
  });
}

function mountRanks(place: HTMLElement, cluster: Cluster, summary: Summary, host: Host<unknown>) {
  const { lifetime } = host;
  const bind = (trait: string, binding: Binding<unknown>) => {
    if (trait === "window") share(cluster.window, binding, lifetime);
    if (trait === "_selected") share(cluster.selected, binding, lifetime);
    if (trait === "_options") share(cluster.options, binding, lifetime);
    if (trait === "_lanes") binding.write(compactLanes(summary));
    if (trait === "_tab") binding.write("details");
  };
  const source = embeddedSource(cluster.source, "timeline");
  // These explain one rank by itself, which would mislead where ranks wait for each other.
  const features = host.features
    .filter(({ id }) => !["path", "what_if", "advice"].includes(id))
    .map((feature) => ({ ...feature, header: { ...feature.header, below: undefined } }));
  profileView(mountExplorer)(place, { ...host, summary, source, bind, features });
  const ranks = String(cluster.stacked.peek());
  watch(lifetime, () => {
    const marks = cluster.awaited.value;
    if (!marks || String(cluster.stacked.value) !== ranks) return;
    cluster.awaited.value = null;
    const ids = cluster.idsInStack(marks);
    cluster.selected.value = ids.length ? { kind: "slices", ids } : null;
    place.querySelector("[data-npulens=timeline]")?.scrollIntoView({ block: "nearest" });
  });
}

/** The state belongs to the cluster view, whose traits outlast a change of ranks. */
function share(state: Signal<unknown>, own: Binding<unknown>, lifetime: AbortSignal) {
  const differs = () => JSON.stringify(state.value) !== JSON.stringify(own.read());
  watch(lifetime, () => {
    const wanted = state.value;
    untracked(() => differs() && own.write(own.fits?.(wanted) === false ? own.read() : wanted));
  });
  watch(lifetime, () => {
    const shown = own.read();
    if (untracked(differs)) state.value = shown;
  });
}

function compactLanes({ tracks, counters }: Summary): Choices {
  const hasDevice = tracks.some(({ kind }) => kind === "device_stream");
  const isShown = (kind: string) => !hasDevice || SHOWN_KINDS.includes(kind);
  const isOpen = (kind: string) => !hasDevice && kind === "host_ops";
  const idsOf = (some: Summary["tracks"]) => some.map(({ id }) => id);
  const planes = tracks.filter(({ thread }) => thread.startsWith("Plane"));
  return {
    collapsed: idsOf(tracks.filter(({ kind, rowCount }) => rowCount > 2 && !isOpen(kind))),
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
