/** The strip that shows the whole profile, where the matches are, and the present window. */

import { computed } from "@preact/signals-core";
import { html, nothing, svg } from "lit-html";
import { addChild, show } from "../core/lifetime";
import { between, lengthNs, padded, sameSpan, shifted } from "../core/span";
import { offsetIn, onDrag } from "./drag";
import type { TimelineModel } from "./model";
import { Scale } from "./scale";

const SERIES = [
  { key: "host", label: "ops", baseline: 15, height: 9 },
  { key: "communication", label: "comm.", baseline: 28, height: 12 },
  { key: "compute", label: "kernels", baseline: 28, height: 12 },
] as const;
const GRIP_PX = 6;
const NARROWEST_WINDOW_PX = 4;

function area(shares: Float64Array, baseline: number, height: number): string {
  // Any work at all gets a pixel, or short kernels would vanish in a long profile.
  const rise = (share: number) => (share > 0 ? Math.max(share * height, 1) : 0);
  const steps = Array.from(shares, (share) => `V${(baseline - rise(share)).toFixed(1)}h1`);
  return `M0 ${baseline}${steps.join("")}V${baseline}z`;
}

export function mountOverview(element: HTMLElement, model: TimelineModel, lifetime: AbortSignal) {
  const { store } = model;
  const { activity } = store.summary;
  const buckets = activity.host.length;
  const series = SERIES.filter(({ key }) => activity[key].some((share) => share > 0));
  const { widthPx } = model;
  const whole = computed(() => new Scale(store.whole, widthPx.value));

  show(lifetime, addChild(element, "npl-corner"), () =>
    series.map(
      ({ key, label }) => html`<span><i class="npl-swatch npl-${key}"></i> ${label}</span>`,
    ),
  );
  const strip = addChild(element, "npl-strip");
  show(lifetime, addChild(strip, ""), () => {
    const ticks = new Map<number, string>();
    for (const { startNs, api } of store.matches.found.value) {
      ticks.set(Math.floor((startNs / store.whole.endNs) * buckets), api);
    }
    return html`<svg viewBox="0 0 ${buckets} 28" preserveAspectRatio="none" style="width:${widthPx.value}px">
      ${series.map((s) => svg`<path class="npl-${s.key}" d=${area(activity[s.key], s.baseline, s.height)} />`)}
      ${Array.from(ticks, ([x, api]) => svg`<rect x=${x} width="1" height="5" fill=${store.matches.colorOf(api)} />`)}
    </svg>`;
  });
  show(lifetime, addChild(strip, ""), () => {
    if (sameSpan(store.window.value, store.whole)) return nothing;
    const [leftPx, rightPx] = whole.value.extent(store.window.value, 0);
    const inSightPx = Math.min(leftPx, widthPx.value - NARROWEST_WINDOW_PX);
    const shownPx = Math.max(rightPx - inSightPx, NARROWEST_WINDOW_PX);
    return html`<div class="npl-strip-window" style="left:${inSightPx}px;width:${shownPx}px"></div>`;
  });

  onDrag(strip, lifetime, (down) => {
    const [scale, window] = [whole.value, store.window.value];
    const [downPx] = offsetIn(strip, down);
    const [leftPx, rightPx] = scale.extent(window, 0);
    const grabsWindow =
      !sameSpan(window, store.whole) && leftPx - GRIP_PX <= downPx && downPx <= rightPx + GRIP_PX;
    return {
      move(_, dxPx) {
        const swept = padded(between(scale.toNs(downPx), scale.toNs(downPx + dxPx)), 0);
        store.nudge(grabsWindow ? shifted(window, dxPx * scale.nsPerPx) : swept);
      },
      click() {
        store.nudge(shifted(window, scale.toNs(downPx) - window.startNs - lengthNs(window) / 2));
      },
    };
  });
}
