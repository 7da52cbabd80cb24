/** The gutter: process headings and lane names, which fold and collapse on click. */

import { html, nothing } from "lit-html";
import { plural } from "../core/format";
import type { TrackKind } from "../core/source";
import { type Box, type Heading, type Lane, within } from "./lanes";
import { type TimelineModel, toggle } from "./model";

const KIND_LABELS: Partial<Record<TrackKind, string>> = {
  host_ops: "ops",
  python_frames: "Python",
  task_queue: "queue",
  runtime: "runtime",
  device_annotation: "ranges",
};

function placed(box: Box): string {
  return `top:${box.topPx}px;height:${box.heightPx}px`;
}

export function laneNames(model: TimelineModel) {
  const [layout, drawn] = [model.layout.value, model.drawn.value];
  return html`
    ${within(layout.headings, drawn).map((item) => heading(model, item))}
    ${within(layout.lanes, drawn).map((item) => lane(model, item))}
  `;
}

function heading(model: TimelineModel, item: Heading) {
  return html`<button
    class="npl-process"
    style=${placed(item)}
    aria-expanded=${!item.isFolded}
    @click=${() => toggle(model.foldedProcesses, item.pid)}
  >
    <i class="npl-caret"></i><span class="npl-clip">${item.process}</span>
    ${item.isFolded ? html`<span class="npl-tag">${plural(item.laneCount, "lane")}</span>` : nothing}
  </button>`;
}

function lane(model: TimelineModel, item: Lane) {
  const { track } = item;
  const canCollapse = track.rowCount + item.bandRows > 1;
  return html`<div class="npl-lane" style=${placed(item)}>
    <div class="npl-lane-gutter">
      <button
        class="npl-lane-name"
        title=${track.thread}
        aria-expanded=${canCollapse ? !item.isCollapsed : nothing}
        ?disabled=${!canCollapse}
        @click=${() => toggle(model.collapsed, track.id)}
      >
        <i class="npl-caret"></i><span class="npl-clip npl-fill">${track.thread}</span>
        <span class="npl-muted">${KIND_LABELS[track.kind]}</span>
      </button>
    </div>
  </div>`;
}
