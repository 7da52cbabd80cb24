/** Draws scenes with plotly, and stretches the last one while a gesture is under way. */

import { type ReadonlySignal, signal } from "@preact/signals-core";
import { watch } from "../core/lifetime";
import type { PanelContext } from "../core/panel";
import { PLOT_CONFIG, Plotly } from "../core/plot";
import { rounded, sameSpan } from "../core/span";
import { FONT_FAMILY } from "../core/theme";
import { figure, LABEL_SIZE_PX, type Paint } from "./figure";
import { measurer } from "./labels";
import { OVERSCAN_SHARE, type Scene, type TimelineModel } from "./model";

/** Returns the scene that is on screen. `timeline` is told its window once that is sharp. */
export function paintScenes(
  plot: HTMLElement,
  timeline: HTMLElement,
  model: TimelineModel,
  { store, theme, lifetime }: PanelContext,
): ReadonlySignal<Scene | null> {
  const painted = signal<Scene | null>(null);
  const measure = measurer(`${LABEL_SIZE_PX}px ${FONT_FAMILY}`);
  let pending: ReturnType<typeof setTimeout> | undefined;

  const draw = (scene: Scene, paint: Paint) => {
    const { data, layout } = figure(scene, paint);
    void Plotly.react(plot, data, layout, { ...PLOT_CONFIG, staticPlot: true });
    painted.value = scene;
  };

  watch(lifetime, () => {
    if (model.size.value.width === 0) return;
    const scene = model.scene();
    const colors = store.matches.colors.value;
    const paint = { theme: theme.value, apiColor: (api: string) => colors.get(api) ?? "", measure };
    clearTimeout(pending);
    // Fine data usually arrives sooner than a coarse picture could be drawn.
    const delayMs = scene.isSharp || !painted.peek() ? 0 : 150;
    pending = setTimeout(() => draw(scene, paint), delayMs);
  });

  watch(lifetime, () => {
    const [scene, scale] = [painted.value, model.scale.value];
    if (!scene) return;
    const stretch = scene.scale.nsPerPx / scale.nsPerPx;
    const marginPx = Math.round(scene.scale.widthPx * OVERSCAN_SHARE);
    const leftPx = scale.toPx(scene.scale.toNs(-marginPx));
    plot.style.transform = `translate(${leftPx}px, ${scene.topPx}px) scaleX(${stretch})`;
    plot.classList.toggle("npl-stretched", Math.abs(stretch - 1) > 0.02);

    if (scene.isSharp && sameSpan(scene.scale.window, scale.window)) {
      [timeline.dataset.startNs, timeline.dataset.endNs] = rounded(scale.window).map(String);
    } else {
      delete timeline.dataset.startNs;
      delete timeline.dataset.endNs;
    }
  });

  lifetime.addEventListener("abort", () => {
    clearTimeout(pending);
    Plotly.purge(plot);
  });
  return painted;
}
