/** A chip's hierarchy as a tree, and two chips' trees side by side. */

import { signal } from "@preact/signals-core";
import { html, nothing, type TemplateResult } from "lit-html";
import { plural } from "../core/format";
import { type Chip, formatCapacity, formatFigure, originOf, type TreeNode } from "./chip";
import type { ChipChoice } from "./choice";
import { chipOptions } from "./picker";

const BASES = { file: "", estimate: "estimated", assumed: "assumed" };

function figureText({ value, unit }: TreeNode): string {
  if (typeof value !== "number") return value ?? "unknown";
  if (unit === "bytes") return value ? formatCapacity(value) : "none";
  return unit === "×" ? `× ${value}` : `${formatFigure(value)} ${unit}`.trim();
}

function basisTag(node: TreeNode | undefined) {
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

export interface ComparedRow {
  depth: number;
  label: string;
  sides: (TreeNode | undefined)[];
  differs: boolean;
  /** It differs, or something under it does. */
  leadsToDifference: boolean;
}

export function compareTrees(sides: (TreeNode | undefined)[], depth = 0): ComparedRow[] {
  const labels = new Set(sides.flatMap((side) => side?.children.map(({ label }) => label) ?? []));
  return [...labels].flatMap((label) => {
    const pair = sides.map((side) => side?.children.find((child) => child.label === label));
    const below = compareTrees(pair, depth + 1);
    const differs = pair[0]?.value !== pair[1]?.value;
    const leadsToDifference = differs || below.some((row) => row.differs);
    return [{ depth, label, sides: pair, differs, leadsToDifference }, ...below];
  });
}

/** The levels above it are the same for every chip. */
function socOf(node: TreeNode): TreeNode | undefined {
  return node.label === "SoC" ? node : node.children.map(socOf).find(Boolean);
}

export class Comparison {
  private readonly otherId = signal<string | null>(null);
  private readonly hidesEqual = signal(false);

  page(choice: ChipChoice, chip: Chip) {
    const others = (choice.shelf.value?.chips ?? []).filter(({ id }) => id !== chip.id);
    const other = others.find(({ id }) => id === this.otherId.value) ?? others[0];
    const rows = compareTrees([socOf(chip.tree), socOf(other.tree)]);
    const shown = rows.filter((row) => row.leadsToDifference || !this.hidesEqual.value);
    const pick = (event: Event) => {
      this.otherId.value = (event.target as HTMLSelectElement).value;
    };
    const toggle = () => {
      this.hidesEqual.value = !this.hidesEqual.value;
    };
    return html`<div class="npl-bar">
        Against
        <select aria-label="Chip to compare" @change=${pick}>${chipOptions(
          others.map(({ id }) => id),
          other.id,
        )}</select>
        <button class="npl-button" aria-pressed=${this.hidesEqual.value} @click=${toggle}>Only differences</button>
        <span class="npl-muted npl-clip">${plural(rows.filter(({ differs }) => differs).length, "difference")}.
          Unmarked figures are from ${[...new Set([chip, other].map(originOf))].join(" and ")}.</span>
      </div>
      <div class="npl-head npl-comparison"><div class="npl-row">
        <span></span>${[chip, other].map(({ id }) => html`<b class="npl-clip">${id}</b>`)}
      </div></div>
      <div class="npl-rows npl-comparison">${shown.map(comparedRow)}</div>`;
  }
}

function comparedRow({ depth, label, sides, differs }: ComparedRow) {
  const [first, second] = sides.map((side) => side?.value);
  const hasRatio =
    differs && typeof first === "number" && typeof second === "number" && first && second;
  const isBranch = sides.some((side) => side?.children.length);
  return html`<div class="npl-row" data-differs=${differs}>
    <span class="npl-clip ${isBranch ? "npl-branch" : ""}" style="padding-left:${depth * 16}px">${label}</span>
    ${sides.map((side) => html`<span class="npl-clip">${side ? figureText(side) : "none"}</span>`)}
    <span class="npl-muted">${hasRatio ? `${formatFigure(second / first)}×` : nothing} ${basisTag(sides[0] ?? sides[1])}</span>
  </div>`;
}
