/** The top of the panel: a step's time by part, and its utilisation. */

import { html, nothing } from "lit-html";
import { formatDuration, formatShare, plural } from "../core/format";
import { PARTS, swatch } from "./parts";
import type { Arithmetic, Layers, Phase } from "./questions.generated";

export interface Peaks {
  /** Undefined while there is no chip, and `whyNone` says why. */
  chipName: string | undefined;
  whyNone: string;
  tflops: Map<string, number>;
}

const percent = (share: number) => (share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`);

/** A decode step reaches a tiny share of the peak, which is not none. */
const smallShare = (share: number) => (share < 0.001 ? "<0.1%" : formatShare(share));

/** `subject` is such as "the mean decode step". */
export function timeByPart({ parts, phases, isOnDevice }: Layers, subject: string) {
  const sum = (some: typeof parts) => some.reduce((ns, { durNs }) => ns + durNs, 0);
  const totalNs = sum(parts);
  const insideNs = sum(parts.filter(({ part }) => !part.startsWith("outside")));
  const count = Math.max(...phases.map(({ layers }) => layers.layer.length));
  const meaning = isOnDevice
    ? "Kernels and collectives added up. Idle time is left out, and overlapping work counts twice."
    : "Ops added up. No device work was recorded, so these times say nothing of an accelerator's.";
  return html`<div class="npl-layer-parts" data-npulens="layer-parts">
    <p title=${meaning}><b>${plural(count, "layer")}: ${formatDuration(insideNs)} (${percent(insideNs / totalNs)})</b>
      of the ${formatDuration(totalNs)} of ${isOnDevice ? "device" : "host op"} time in ${subject}</p>
    <div role="img" aria-label="Time by part">${parts.map(
      ({ part, durNs }) =>
        html`<i style="flex:${durNs / totalNs};background:${PARTS[part].color}" title=${PARTS[part].label}></i>`,
    )}</div>
    <div class="npl-layer-key">${parts.map(
      ({ part, durNs }) =>
        html`<span>${swatch(part)} ${PARTS[part].label} <b>${formatDuration(durNs)}</b>
          <span class="npl-muted">${percent(durNs / totalNs)}</span></span>`,
    )}</div>
  </div>`;
}

/** NaN if the chip has no peak for some of the work. */
function shareOfPeak({ flops, durNs }: Arithmetic, { tflops }: Peaks): number {
  const idealNs = flops.map((each) => each.flops / (tflops.get(each.ceiling) ?? Number.NaN) / 1000);
  return idealNs.reduce((a, b) => a + b, 0) / durNs;
}

export function utilisation(
  { arithmetic, isOnDevice }: Layers,
  phase: Phase | undefined,
  peaks: Peaks,
) {
  const card = (content: unknown) =>
    html`<div class="npl-layer-utilisation" data-npulens="utilisation">
      <p class="npl-muted" title="The FLOPs of matmuls, attention and convolutions, against the chip's peak"
        >Model FLOPs utilisation</p>${content}</div>`;
  if (!arithmetic) {
    const why = isOnDevice
      ? "it needs the shapes in an Ascend kernel table (Level1)"
      : "no device work was recorded";
    return card(html`<p>Unknown: ${why}.</p>`);
  }
  const share = shareOfPeak(arithmetic, peaks);
  if (Number.isNaN(share)) {
    const lacking = `Unknown: the ${peaks.chipName} has no peak for one of the data types.`;
    return card(html`<p>${peaks.chipName ? lacking : peaks.whyNone}</p>`);
  }
  const inLayer = phase?.arithmetic
    ? html`, <b>${smallShare(shareOfPeak(phase.arithmetic, peaks))}</b> in the typical layer`
    : nothing;
  return card(html`<p><b>${smallShare(share)}</b> of the step${inLayer}</p>
    <p class="npl-muted">On ${peaks.chipName ?? "your ceilings"}. FLOPs are known for ${percent(arithmetic.knownShare)}
      of kernel time.</p>`);
}
