/** Two chips' hierarchies side by side. */

import { signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { type Chip, formatFigure, originOf, type TreeNode } from "../core/chip";
import type { ChipChoice } from "../core/chip-choice";
import { plural } from "../core/format";
import { chipOptions } from "./picker";
import { basisTag, figureText } from "./tree";

interface ComparedRow {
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

export class ChipComparison {
  readonly otherId = signal<string | null>(null);
  readonly hidesEqual = signal(false);

  page(choice: ChipChoice, chip: Chip) {
    const others = (choice.descriptions.value?.chips ?? []).filter(({ id }) => id !== chip.id);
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
      <div class="npl-head npl-chip-comparison"><div class="npl-row">
        <span></span>${[chip, other].map(({ id }) => html`<b class="npl-clip">${id}</b>`)}
      </div></div>
      <div class="npl-rows npl-chip-comparison">${shown.map(comparedRow)}</div>`;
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
