/** The gutter: process headings and lane names, with their controls. */

import { html, nothing } from "lit-html";
import { formatAmount, plural } from "../core/format";
import { KIND_LABELS, type LaneChoices } from "./lane-choices";
import { type Box, type Heading, type Lane, within } from "./lanes";
import type { Pane } from "./scene";

function placed(box: Box): string {
  return `top:${box.topPx}px;height:${box.heightPx}px`;
}

export function laneNames(pane: Pane) {
  const [layout, drawn, { lanes }] = [pane.layout.value, pane.drawn.value, pane.model];
  if (!pane.isPinned && !pane.tracks.value.length)
    return html`<p class="npl-empty">No lane passes the filter.</p>`;
  return html`
    ${within(layout.headings, drawn).map((item) => heading(lanes, item))}
    ${within(layout.lanes, drawn).map((item) => lane(lanes, item))}
  `;
}

function heading(lanes: LaneChoices, item: Heading) {
  return html`<button class="npl-process" style=${placed(item)} aria-expanded=${!item.isFolded}
    @click=${() => lanes.set("folded", item.pid)}>
    <i class="npl-caret"></i><span class="npl-clip">${item.process}</span>
    ${item.isFolded ? html`<span class="npl-tag">${plural(item.laneCount, "lane")}</span>` : nothing}
  </button>`;
}

function lane(lanes: LaneChoices, item: Lane) {
  const { id, process, thread, kind, counter, rowCount } = item.track;
  const canCollapse = rowCount + item.bandRows > 1;
  const isPinned = lanes.has("pinned", id);
  const hide = () => {
    lanes.set("pinned", id, false);
    lanes.set("hidden", id, true);
  };
  return html`<div class="npl-lane" style=${placed(item)}>
    <div class="npl-lane-gutter">
      <div class="npl-lane-title">
        <button class="npl-lane-name" title="${process} › ${thread}"
          aria-expanded=${canCollapse ? !item.isCollapsed : nothing}
          @click=${() => canCollapse && lanes.set("collapsed", id)}>
          <i class="npl-caret"></i><span class="npl-clip npl-fill">${thread}</span>
          <span class="npl-muted">${KIND_LABELS[kind]}</span>
        </button>
        <span class="npl-lane-tools">
          <button class="npl-link" @click=${() => lanes.set("pinned", id)}>${isPinned ? "Unpin" : "Pin"}</button>
          <button class="npl-link" @click=${hide}>Hide</button>
        </span>
      </div>
      ${counter ? html`<div class="npl-lane-peak npl-muted">peak ${formatAmount(counter.high, process)}</div>` : nothing}
    </div>
  </div>`;
}
