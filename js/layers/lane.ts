/** The row under the ruler that shows each run of a layer. */

import { signal } from "@preact/signals-core";
import { html, nothing, svg } from "lit-html";
import { answerAfterFirstPicture, whileWaiting } from "../core/answer";
import type { Part, TimeAxis } from "../core/feature";
import { formatDuration, plural } from "../core/format";
import { groupBy } from "../core/group-by";
import { lengthNs } from "../core/span";
import { textAt } from "../core/wire";
import { type Mark, marksIn } from "./marks";
import type { LayerLane } from "./questions.generated";

const BUCKET_PX = 3;
const DIGIT_PX = 6.5;
const WORDS_PX = 110;

export const layerLane: Part<[TimeAxis]> = (context) => {
  const { store } = context;
  const lane = answerAfterFirstPicture(context, () => store.source.ask("layer_lane", {}));
  const hovered = signal("");
  return (axis) => {
    const device = lane.value?.device ?? null;
    const corner = html`<div class="npl-corner">Layers${device === null ? "" : ` of device ${device}`}</div>`;
    const runs = lane.value?.runs;
    if (!runs?.startNs.length) {
      const why = runs ? "No repeating block was found" : whileWaiting(store.source, "");
      return html`${corner}<div class="npl-layer-lane npl-muted">${why}</div>`;
    }
    const bucketNs = axis.nsPerPx * BUCKET_PX;
    const marks = marksIn(runs, axis.window, bucketNs);
    const under = (event: MouseEvent) => {
      const xPx = event.clientX - (event.currentTarget as Element).getBoundingClientRect().left;
      const ns = axis.window.startNs + xPx * axis.nsPerPx;
      return marks.findLast(({ startNs, endNs }) => startNs <= ns && ns <= endNs + bucketNs);
    };
    const describe = (event: MouseEvent) => {
      hovered.value = description(runs, under(event));
    };
    const visit = (event: MouseEvent) => {
      const mark = under(event);
      if (mark) store.goToFinding(mark, [], null);
    };
    const box = (mark: Mark) => {
      const [leftPx, rightPx] = axis.extent(mark);
      return `M${leftPx} 2H${Math.max(rightPx - 1, leftPx + 1)}v14H${leftPx}z`;
    };
    const byPhase = groupBy(marks, ({ first }) => textAt(runs.phase, first));
    return html`${corner}
      <div class="npl-layer-lane" data-npulens="layer-lane" title=${hovered.value}
        @pointermove=${describe} @click=${visit}>
        <svg aria-hidden="true">
          ${[...byPhase].map(([phase, own]) => svg`<path data-phase=${phase} d=${own.map(box).join("")} />`)}
          ${marks.map((mark) => label(runs, mark, axis))}
        </svg>
      </div>`;
  };
};

function label(runs: LayerLane["runs"], mark: Mark, axis: TimeAxis) {
  if (mark.first !== mark.last) return nothing;
  const { startNs, endNs } = axis.window;
  const [leftPx, rightPx] = axis.extent({
    startNs: Math.max(mark.startNs, startNs),
    endNs: Math.min(mark.endNs, endNs),
  });
  const [layer, roomPx] = [String(runs.layer[mark.first]), rightPx - leftPx - 2];
  if (roomPx < layer.length * DIGIT_PX) return nothing;
  const text = roomPx < WORDS_PX ? layer : `Layer ${layer} ${textAt(runs.phase, mark.first)}`;
  return svg`<text x=${(leftPx + rightPx - 1) / 2} y="13">${text}</text>`;
}

function description(runs: LayerLane["runs"], mark: Mark | undefined): string {
  if (!mark) return "Outside the layers";
  const count = mark.last - mark.first + 1;
  const what = count > 1 ? plural(count, "layer") : `Layer ${runs.layer[mark.first]}`;
  return `${what}, ${textAt(runs.phase, mark.first)}: ${formatDuration(lengthNs(mark))}. Click to zoom.`;
}
