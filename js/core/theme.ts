/** Follows the host's light or dark theme, and gives the colours that CSS cannot. */

import { type ReadonlySignal, signal } from "@preact/signals-core";
import { watch } from "./lifetime";

export interface Theme {
  isDark: boolean;
  /** Muted, so that bands and highlights stand out against slices. */
  slices: string[];
  /** For the traces of a chart, in an order that colour-blind readers can tell apart. */
  series: string[];
  neutral: string;
  preview: string;
  /** A highlighted slice, its label, and the labels of all others. */
  hit: string;
  hitText: string;
  dimText: string;
  sliceText: string;
  text: string;
  grid: string;
}

const HUES = [212, 28, 152, 262, 46, 188, 340, 96, 232, 12, 170, 300];

const LIGHT: Theme = {
  isDark: false,
  slices: HUES.map((hue, index) => `hsl(${hue}, 52%, ${index % 2 ? 80 : 76}%)`),
  series: ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"],
  neutral: "#d9dde3",
  preview: "#b4bcc9",
  hit: "#f5b82e",
  hitText: "#1b2230",
  dimText: "#8b93a1",
  sliceText: "#1b2230",
  text: "#1f2530",
  grid: "#e6e9ee",
};

const DARK: Theme = {
  isDark: true,
  slices: HUES.map((hue, index) => `hsl(${hue}, 30%, ${index % 2 ? 35 : 39}%)`),
  series: ["#56b4e9", "#e69f00", "#2fbf94", "#cc79a7", "#f0e442", "#e8732a"],
  neutral: "#3a404a",
  preview: "#566070",
  hit: "#e8ad25",
  hitText: "#16191e",
  dimText: "#717b8a",
  sliceText: "#f1f4f8",
  text: "#e3e7ed",
  grid: "#2c313a",
};

/** Dark enough for white text, and differing in lightness as well as hue. */
export const STRONG_COLORS = [
  "#0b69b3",
  "#c4500a",
  "#00805e",
  "#a8468a",
  "#6448c2",
  "#8a6d00",
  "#0a7c8f",
  "#b3263a",
  "#55751a",
  "#5a6678",
  "#7d4a2b",
  "#2f3f9e",
];

export const FONT_FAMILY = 'system-ui, -apple-system, "Segoe UI", Roboto, Arial, sans-serif';

function hash(text: string): number {
  let value = 2166136261;
  for (let index = 0; index < text.length; index++) {
    value = Math.imul(value ^ text.charCodeAt(index), 16777619);
  }
  return value >>> 8;
}

const FIXED_HUES = new Map([
  ["Computing", 0],
  ["Communication", 4],
  ["Communication(Not Overlapped)", 9],
]);
const WAITING = /^(?:Free$|ProfilerStep\b|PyTorch Profiler|Notify.Wait|EVENT_WAIT)/;

/** The same name has the same colour everywhere, whatever its serial number. */
export function sliceColor(name: string, theme: Theme): string {
  if (WAITING.test(name)) return theme.neutral;
  return theme.slices[FIXED_HUES.get(name) ?? hash(name.replace(/\d+/g, "")) % HUES.length];
}

/** A name keeps its colour between profiles, unless another name here already has that one. */
export function distinctColors(names: string[]): Map<string, string> {
  const colors = new Map<string, string>();
  const taken = new Set<number>();
  for (const name of names) {
    if (taken.size === STRONG_COLORS.length) taken.clear();
    let slot = hash(name) % STRONG_COLORS.length;
    while (taken.has(slot)) slot = (slot + 1) % STRONG_COLORS.length;
    taken.add(slot);
    colors.set(name, STRONG_COLORS[slot]);
  }
  return colors;
}

function hostIsDark(system: MediaQueryList): boolean {
  const { dataset, classList } = document.body;
  if (dataset.jpThemeLight) return dataset.jpThemeLight === "false";
  if (["vscode-dark", "dark", "theme-dark"].some((name) => classList.contains(name))) return true;
  if (["vscode-light", "light", "theme-light"].some((name) => classList.contains(name))) {
    return false;
  }
  return system.matches;
}

/** Also sets `data-theme` on `root`, for the style sheet. */
export function followTheme(root: HTMLElement, lifetime: AbortSignal): ReadonlySignal<Theme> {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const theme = signal(LIGHT);
  const update = () => {
    theme.value = hostIsDark(system) ? DARK : LIGHT;
  };
  update();
  const observer = new MutationObserver(update);
  observer.observe(document.body, { attributeFilter: ["class", "data-jp-theme-light"] });
  lifetime.addEventListener("abort", () => observer.disconnect());
  system.addEventListener("change", update, { signal: lifetime });
  watch(lifetime, () => {
    root.dataset.theme = theme.value.isDark ? "dark" : "light";
  });
  return theme;
}
