/** The bandwidth between ranks: a matrix, and its links as a list. */

import { computed, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer, whileWaiting } from "../core/answer";
import { formatCount, plural, UNKNOWN } from "../core/format";
import { addChild, show, watch } from "../core/lifetime";
import { mountVirtualList } from "../core/virtual-list";
import { textAt } from "../core/wire";
import { legendItem, listedRanks } from "./controls";
import type { Links } from "./data";
import { blocksOf, type Cell, cellsOf, isJudged } from "./link-matrix";
import type { Cluster } from "./model";

const [WIDTH_PX, HEIGHT_PX, WIDEST_PX, TALLEST_PX] = [352, 256, 64, 30];
const [SLOW, LIGHT] = ["#e0524a", "var(--npl-line)"];

function shade(strength: number): string {
  return `color-mix(in srgb, var(--npl-compute) ${Math.round(12 + 53 * strength)}%, var(--npl-bg))`;
}

function speed(gbPerS: number): string {
  return Number.isNaN(gbPerS) ? UNKNOWN : String(Number(gbPerS.toPrecision(3)));
}

/** In powers of ten, as bandwidths and the profiler's own tables are. */
function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${Number((bytes / 1000 ** power).toPrecision(4))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** An end is unknown if it lies in a missing rank whose group is not listed. */
function ends(links: Links, link: number): string {
  return [links.source[link], links.target[link]]
    .map((r) => (Number.isNaN(r) ? "?" : r))
    .join(" → ");
}

function describe(links: Links, { link, count }: Cell): string {
  const kind = [textAt(links.transport, link), textAt(links.group, link)].filter(Boolean);
  return [
    `${ends(links, link)} (${kind.join(", ")}): ${size(links.bytes[link])} at ${speed(links.gbPerS[link])} GB/s`,
    isJudged(links, link)
      ? `Links of its kind carry ${speed(links.usualGbPerS[link])} GB/s.`
      : "Its speed is not judged: it carries too little, or was not timed.",
    count > 1 ? `The cell holds ${plural(count, "link")}.` : "",
  ].join("\n");
}

function linkRow(links: Links, link: number) {
  return html`<div class="npl-row" ?data-slow=${links.isSlow[link] === 1}>
    <span>${ends(links, link)}</span>
    <span class="npl-clip">${textAt(links.transport, link) ?? UNKNOWN}</span>
    <span class="npl-clip">${textAt(links.group, link) ?? UNKNOWN}</span>
    <span class="npl-number">${size(links.bytes[link])}</span>
    <span class="npl-number ${isJudged(links, link) ? "" : "npl-muted"}">${speed(links.gbPerS[link])}</span>
  </div>`;
}

type Axes = [sources: number[], targets: number[]];

function matrix(links: Links, shown: number[], axes: Axes, zoomTo: (axes: Axes) => void) {
  const [rows, columns] = axes.map(blocksOf);
  const cells = [...cellsOf(links, shown, rows, columns).values()];
  const judged = cells.filter(({ link }) => isJudged(links, link));
  const fastest = Math.max(...judged.map(({ link }) => links.gbPerS[link]));
  const widthPx = Math.min(WIDEST_PX, Math.floor(WIDTH_PX / columns.length));
  const heightPx = Math.min(TALLEST_PX, Math.floor(HEIGHT_PX / rows.length));
  const isBinned = rows[0].length > 1 || columns[0].length > 1;
  const cell = (each: Cell) => {
    const { row, column, link } = each;
    const isTimed = isJudged(links, link);
    const color = links.isSlow[link] ? SLOW : isTimed ? shade(links.gbPerS[link] / fastest) : LIGHT;
    return html`<button style="grid-area:${row + 2}/${column + 2};background:${color}" tabindex="-1"
      title=${describe(links, each)} ?data-slow=${links.isSlow[link] === 1} ?disabled=${!isBinned}
      @click=${() => zoomTo([rows[row], columns[column]])}
      >${isTimed && widthPx >= 32 && heightPx >= 14 ? speed(links.gbPerS[link]) : ""}</button>`;
  };
  const labels = (blocks: number[][], everyNth: number, area: (at: number) => string) =>
    blocks.map(([first], at) =>
      at % 2 ** Math.max(Math.ceil(Math.log2(everyNth)), 0)
        ? nothing
        : html`<span style=${area(at + 2)}>${first}</span>`,
    );
  const template = `16px repeat(${rows.length}, ${heightPx}px) / 36px repeat(${columns.length}, ${widthPx}px)`;
  return html`<div class="npl-matrix" data-npulens="link-matrix" style="grid-template:${template}">
      <i></i>
      ${labels(columns, 30 / widthPx, (at) => `grid-area:1/${at};justify-self:center`)}
      ${labels(rows, 14 / heightPx, (at) => `grid-area:${at}/1;justify-self:end;padding-right:5px`)}
      ${cells.map(cell)}
    </div>
    <p class="npl-legend">
      ${judged.length ? legendItem(shade(1), `${speed(fastest)} GB/s; fainter is less`) : nothing}
      ${cells.some(({ link }) => links.isSlow[link]) ? legendItem(SLOW, "slow for its kind") : nothing}
      ${judged.length < cells.length ? legendItem(LIGHT, "too little data to judge") : nothing}
      <span>Senders run down, and receivers across.${isBinned ? " A cell shows its slowest link: click to open it." : ""}</span>
    </p>`;
}

export function mountLinks(
  element: HTMLElement,
  tools: HTMLElement,
  cluster: Cluster,
  { lifetime }: { lifetime: AbortSignal },
): void {
  const answer = latestAnswer(lifetime, () => cluster.source.ask("links", {}));
  const zoomed = signal<Axes | null>(null);
  const zoomTo = (axes: Axes | null) => {
    zoomed.value = axes;
  };
  watch(lifetime, () => {
    void cluster.groups.value;
    zoomTo(null);
  });
  const shown = computed(() => {
    const links = answer.value;
    const [sources, targets] = zoomed.value?.map((ranks) => new Set(ranks)) ?? [];
    return [...(links?.source.keys() ?? [])].filter(
      (link) =>
        links &&
        cluster.passesFilter(links.groupId[link]) &&
        (!sources || (sources.has(links.source[link]) && targets.has(links.target[link]))),
    );
  });

  show(lifetime, tools, () => {
    const [axes, sent] = [zoomed.value, answer.value?.source.length ?? Number.POSITIVE_INFINITY];
    const { linkCount } = cluster.summary;
    const cut = `The ${formatCount(sent)} slowest or busiest of ${plural(linkCount, "link")}`;
    return html`<span class="npl-muted npl-clip">
        ${axes ? `From ${listedRanks(axes[0])} to ${listedRanks(axes[1])}` : sent < linkCount ? cut : ""}</span>
      ${axes ? html`<button class="npl-button" @click=${() => zoomTo(null)}>Show all</button>` : nothing}`;
  });
  const both = addChild(element, "npl-links");
  show(lifetime, addChild(both, "npl-link-matrix"), () => {
    const links = answer.value;
    if (!links || !shown.value.length) return nothing;
    // A missing rank may be at one end.
    const seen = shown.value.flatMap((link) => [links.source[link], links.target[link]]);
    const ranks = [...new Set([...cluster.ranks.value, ...seen])]
      .filter((rank) => rank >= 0)
      .sort((a, b) => a - b);
    return matrix(links, shown.value, zoomed.value ?? [ranks, ranks], zoomTo);
  });
  const list = addChild(addChild(both, "npl-link-list"), "npl-stack");
  show(
    lifetime,
    addChild(list, "npl-row npl-head"),
    () => html`<span>Link</span><span>Transport</span><span>Group</span>
      <span class="npl-number">Sent</span><span class="npl-number">GB/s</span>`,
  );
  mountVirtualList(addChild(list, "npl-rows"), lifetime, {
    count: () => shown.value.length,
    row: (index) => answer.value && linkRow(answer.value, shown.value[index]),
    empty: () =>
      answer.value ? "No traffic was recorded for this group." : whileWaiting(cluster.source),
  });
}
