/** Draws a pane's scenes with plotly, and stretches the last one while a gesture is under way. */

import { type ReadonlySignal, signal } from "@preact/signals-core";
import { watch } from "../core/lifetime";
import type { PanelContext } from "../core/panel";
import { PLOT_CONFIG, Plotly } from "../core/plot";
import { figure, marginPx, type Paint } from "./figure";
import type { Pane, Scene } from "./scene";

/** Fine data usually arrives sooner than a coarse picture could be drawn. */
const COARSE_DELAY_MS = 150;

export interface Painter {
  /** The scene on screen. */
  painted: ReadonlySignal<Scene | null>;
  /** Whether that is the newest scene, in full detail. */
  isFinished: ReadonlySignal<boolean>;
}

export function paintScenes(plot: HTMLElement, pane: Pane, context: PanelContext): Painter {
  const { store, theme, lifetime } = context;
  const painted = signal<Scene | null>(null);
  const isFinished = signal(false);
  let pending: ReturnType<typeof setTimeout> | undefined;

  const draw = (scene: Scene, paint: Paint) => {
    // An empty pane, such as that of the pinned lanes, need not wake plotly.
    if (scene.rows.length || painted.peek()?.rows.length) {
      const { data, layout } = figure(scene, paint);
      void Plotly.react(plot, data, layout, { ...PLOT_CONFIG, staticPlot: true });
    }
    painted.value = scene;
    isFinished.value = scene.isSharp;
  };

  watch(lifetime, () => {
    if (pane.model.widthPx.value === 0) return;
    const scene = pane.scene();
    const colors = store.matches.colors.value;
    const paint = { theme: theme.value, apiColor: (api: string) => colors.get(api) ?? "" };
    isFinished.value = false;
    clearTimeout(pending);
    const delayMs = scene.isSharp || !painted.peek() ? 0 : COARSE_DELAY_MS;
    pending = setTimeout(() => draw(scene, paint), delayMs);
  });

  watch(lifetime, () => {
    const [scene, scale] = [painted.value, pane.model.scale.value];
    if (!scene) return;
    const stretch = scene.scale.nsPerPx / scale.nsPerPx;
    const leftPx = scale.toPx(scene.scale.toNs(-marginPx(scene.scale)));
    plot.style.transform = `translate(${leftPx}px, ${scene.topPx}px) scaleX(${stretch})`;
    plot.classList.toggle("npl-stretched", Math.abs(stretch - 1) > 0.02);
  });

  lifetime.addEventListener("abort", () => {
    clearTimeout(pending);
    Plotly.purge(plot);
  });
  return { painted, isFinished };
}
