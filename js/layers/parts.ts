/** The parts of a step, in the order that they are stacked. */

import { html } from "lit-html";

export const PARTS: Record<string, { label: string; color: string }> = {
  attention: { label: "attention", color: "#2f7fd1" },
  mlp: { label: "MLP", color: "#21a08a" },
  experts: { label: "experts", color: "#8b62c9" },
  norm: { label: "norm", color: "#cc79a7" },
  communication: { label: "communication", color: "#e08a1e" },
  other: { label: "other", color: "#8a6d00" },
  outside: { label: "outside the layers", color: "#8b93a1" },
  outside_communication: { label: "communication outside", color: "#e7cab1" },
};

export const LAYER_PARTS = [
  "attention",
  "mlp",
  "experts",
  "norm",
  "communication",
  "other",
] as const;

export function swatch(part: string) {
  return html`<i class="npl-swatch" style="background:${PARTS[part].color}"></i>`;
}
