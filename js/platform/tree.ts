/** A chip's hierarchy as a tree. */

import { html, nothing, type TemplateResult } from "lit-html";
import { type Chip, formatCapacity, formatFigure, originOf, type TreeNode } from "../core/chip";

const BASES = { file: "", estimate: "estimated", assumed: "assumed" };

export function figureText({ value, unit }: TreeNode): string {
  if (typeof value !== "number") return value ?? "unknown";
  if (unit === "bytes") return value ? formatCapacity(value) : "none";
  return unit === "×" ? `× ${value}` : `${formatFigure(value)} ${unit}`.trim();
}

export function basisTag(node: TreeNode | undefined) {
  const basis = node && typeof node.value === "number" && BASES[node.basis];
  return basis ? html`<span class="npl-tag">${basis}</span>` : nothing;
}

function branch(node: TreeNode): TemplateResult {
  const line = html`<span>${node.label}</span>
    <b class=${node.value === null ? "npl-muted" : ""}>${figureText(node)}</b> ${basisTag(node)}`;
  if (!node.children.length) return html`<div class="npl-leaf">${line}</div>`;
  return html`<details open><summary>${line}</summary>${node.children.map(branch)}</details>`;
}

export function hierarchy(chip: Chip) {
  return html`<p class="npl-bar npl-muted">Unmarked figures are from ${originOf(chip)}.</p>
    <div class="npl-rows npl-tree">${branch(chip.tree)}</div>`;
}
