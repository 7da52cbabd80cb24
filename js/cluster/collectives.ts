/** The matched collectives, and how each rank spent the chosen one. */

import { computed } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { whileWaiting } from "../core/answer";
import { formatCount, formatDuration, plural, UNKNOWN } from "../core/format";
import { addChild, show } from "../core/lifetime";
import { mountVirtualList } from "../core/virtual-list";
import { textAt } from "../core/wire";
import type { Arrivals, Collective } from "./data";
import type { Cluster } from "./model";

export function mountCollectives(root: HTMLElement, cluster: Cluster, lifetime: AbortSignal): void {
  if (!cluster.summary.waits.collectiveCount) return;
  const both = addChild(root, "npl-waits");
  const list = addChild(both, "npl-stack npl-collectives");
  const listed = computed(() =>
    cluster.waits.value.collectives.filter(({ groupId }) => cluster.passesFilter(groupId)),
  );
  show(lifetime, addChild(list, "npl-bar"), () => listTitle(cluster, listed.value.length));
  show(
    lifetime,
    addChild(list, "npl-row npl-head"),
    () => html`<span>Collective</span><span>Group</span><span class="npl-number">Step</span>
      <span class="npl-number">Longest wait</span><span class="npl-number">Transfer</span>
      <span class="npl-number">Last rank</span>`,
  );
  mountVirtualList(addChild(list, "npl-rows"), lifetime, {
    count: () => listed.value.length,
    row: (index) => collectiveRow(cluster, listed.value[index]),
    empty: () => "No call of this group was matched.",
  });

  const members = addChild(both, "npl-stack npl-arrivals");
  show(lifetime, addChild(members, "npl-bar"), () => arrivalsTitle(cluster));
  show(
    lifetime,
    addChild(members, "npl-row npl-head"),
    () => html`<span>Rank</span>
      <span><i class="npl-swatch npl-wait"></i> waiting <i class="npl-swatch npl-transfer"></i> transfer</span>
      <span class="npl-number">Waited</span><span>${cluster.arrivals.value?.doing.values.length ? "Why it was late" : ""}</span>`,
  );
  mountVirtualList(addChild(members, "npl-rows"), lifetime, {
    count: () => cluster.arrivals.value?.rank.length ?? 0,
    row: (index) => cluster.arrivals.value && arrivalRow(cluster, cluster.arrivals.value, index),
    empty: () =>
      cluster.chosen.value === null ? "Choose a collective." : whileWaiting(cluster.source),
  });
  show(lifetime, addChild(members, ""), () => undividedNote(cluster.arrivals.value));
}

function undividedNote(arrivals: Arrivals | null) {
  if (!arrivals) return nothing;
  const { durNs, waitingNs, transferNs } = arrivals;
  if (durNs.every((ns, at) => ns === waitingNs[at] + transferNs[at])) return nothing;
  const meaning = transferNs.some(Number.isNaN) ? "transfer, or waiting" : "waiting";
  return html`<p class="npl-left-out"><i class="npl-swatch npl-undivided"></i> ${meaning} for ranks that were not read</p>`;
}

function listTitle({ waits, groups }: Cluster, listed: number) {
  const count = groups.value
    ? [...groups.value.values()].reduce((sum, { collectives }) => sum + collectives, 0)
    : waits.value.collectiveCount;
  const some = listed < count ? `${formatCount(listed)} listed, ` : "";
  return html`<b>${plural(count, "matched collective")}</b>
    <span class="npl-muted npl-clip">${some}longest waits first</span>`;
}

function collectiveRow({ chosen }: Cluster, each: Collective) {
  const choose = () => {
    chosen.value = each.collective;
  };
  return html`<button class="npl-row" aria-current=${chosen.value === each.collective} @click=${choose}>
    <span class="npl-clip" title=${each.name}>${brief(each.name)}</span>
    <span class="npl-clip npl-muted" title=${each.group ?? nothing}>${each.group ?? UNKNOWN}</span>
    <span class="npl-number">${each.step ?? UNKNOWN}</span>
    <span class="npl-number">${formatDuration(each.waitingNs)}</span>
    <span class="npl-number">${formatDuration(each.transferNs ?? Number.NaN)}</span>
    <span class="npl-number">${each.lastRank ?? UNKNOWN}</span>
  </button>`;
}

/** Names differ at their ends, which a narrow column cuts off. */
function brief(name: string): string {
  return name.replace(/^(hcom|nccl(Dev)?Kernel)_/, "");
}

function arrivalsTitle(cluster: Cluster) {
  const { chosen, alignOn, source, stacked } = cluster;
  const [id, arrivals] = [chosen.value, cluster.arrivals.value];
  if (id === null) return nothing;
  const name = cluster.waits.value.collectives.find((each) => each.collective === id)?.name;
  const align = () => {
    alignOn.value = id;
  };
  return html`<b class="npl-clip npl-fill">${name ?? `Collective ${id}`}</b>
    <button class="npl-button" ?hidden=${!source.hasKernel} ?disabled=${alignOn.value === id}
      title="Move the clocks so that every rank leaves this collective together" @click=${align}
      >Align on this</button>
    <button class="npl-button" ?hidden=${!source.hasKernel && !stacked.value.length}
      ?disabled=${!arrivals || !cluster.canShow(arrivals.rank)}
      @click=${() => arrivals && cluster.showCollective(arrivals)}
      >Show in timeline</button>`;
}

function arrivalRow(cluster: Cluster, arrivals: Arrivals, index: number) {
  const { rank, startNs, durNs, waitingNs, transferNs } = arrivals;
  const firstNs = startNs[rank.length - 1];
  const spanNs = Math.max(...startNs.map((ns, at) => ns + durNs[at])) - firstNs;
  const restNs = durNs[index] - waitingNs[index] - (transferNs[index] || 0);
  const width = (ns: number) => `width:${(100 * ns) / spanNs}%`;
  const doing = textAt(arrivals.doing, index) ?? "";
  const obstacle = cluster.obstacle(rank[index]);
  return html`<button class="npl-row" aria-current=${cluster.stacked.value.includes(rank[index])}
    ?disabled=${obstacle !== null} title=${obstacle ?? "Click to stack or unstack this rank"}
    @click=${() => cluster.toggle(rank[index])}>
    <span>${rank[index]}</span>
    <span class="npl-arrival" title="Transfer: ${formatDuration(transferNs[index])}">
      <i style=${width(startNs[index] - firstNs)}></i>
      <i class="npl-wait" style=${width(waitingNs[index])}></i>
      <i class="npl-undivided" style=${width(restNs)}></i>
      <i class="npl-transfer" style=${width(transferNs[index])} ?hidden=${Number.isNaN(transferNs[index])}></i>
    </span>
    <span class="npl-number">${formatDuration(waitingNs[index])}</span>
    <span class="npl-clip" title=${doing}>${doing}</span>
  </button>`;
}
