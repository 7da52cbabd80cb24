/** Two chips' hierarchies side by side. */

import { signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { type Chip, formatFigure, originOf, type TreeNode } from "../core/chip";
import type { ChipChoice } from "../core/chip-choice";
import { plural } from "../core/format";
import { chipOptions } from "./picker";
import { basisTag, figureText } from "./tree";

type Sides = (TreeNode | undefined)[];

interface ComparedRow {
  depth: number;
  label: string;
  sides: Sides;
  texts: string[];
  /** Only where both sides are known. */
  differs: boolean;
  isHalfKnown: boolean;
  /** It or something under it differs, or may. */
  leadsToDifference: boolean;
}

const [UNKNOWN, NO_RATE] = ["unknown", "no rate given"];

export function compareTrees(parents: Sides, depth = 0): ComparedRow[] {
  const labels = new Set(parents.flatMap((side) => side?.children.map(({ label }) => label) ?? []));
  return [...labels].flatMap((label) => {
    const sides = parents.map((side) => side?.children.find((child) => child.label === label));
    const texts = sides.map((side, at) =>
      side ? figureText(side) : parents[at]?.isComplete ? "none" : UNKNOWN,
    );
    const unknowns = texts.filter((text) => text === UNKNOWN || text === NO_RATE).length;
    const isHalfKnown = unknowns === 1 && !texts.includes("none");
    const [first, second] = sides.map((side) => side?.value ?? 0);
    const differs = !isHalfKnown && !texts.includes(UNKNOWN) && first !== second;
    const below = compareTrees(sides, depth + 1);
    const leadsToDifference = differs || isHalfKnown || below.some((row) => row.leadsToDifference);
    return [{ depth, label, sides, texts, differs, isHalfKnown, leadsToDifference }, ...below];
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
    const others = (choice.descriptions.value?.chips ?? []).filter(
      ({ id }) => id !== chip.id || id === this.otherId.value,
    );
    const other = others.find(({ id }) => id === this.otherId.value) ?? others[0];
    const rows = compareTrees([socOf(chip.tree), socOf(other.tree)]);
    const shown = rows.filter((row) => row.leadsToDifference || !this.hidesEqual.value);
    const halfKnown = rows.filter(({ isHalfKnown }) => isHalfKnown).length;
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
        <span class="npl-fill npl-muted">${plural(rows.filter(({ differs }) => differs).length, "difference")}.
          ${halfKnown ? `${plural(halfKnown, "figure is", "figures are")} known for only one chip.` : nothing}
          Unmarked figures are from ${[...new Set([chip, other].map(originOf))].join(" and ")}.</span>
      </div>
      <div class="npl-head npl-chip-comparison"><div class="npl-row">
        <span></span>${[chip, other].map(({ id }) => html`<b class="npl-clip">${id}</b>`)}
      </div></div>
      <div class="npl-rows npl-chip-comparison">${shown.map(comparedRow)}</div>`;
  }
}

function comparedRow({ depth, label, sides, texts, differs }: ComparedRow) {
  const [first, second] = sides.map((side) => side?.value);
  const hasRatio =
    differs && typeof first === "number" && typeof second === "number" && first && second;
  const isBranch = sides.some((side) => side?.children.length);
  return html`<div class="npl-row" data-differs=${differs}>
    <span class="npl-clip ${isBranch ? "npl-branch" : ""}" style="padding-left:${depth * 16}px">${label}</span>
    ${texts.map((text) => html`<span class="npl-clip ${text === UNKNOWN ? "npl-muted" : ""}">${text}</span>`)}
    <span class="npl-muted">${hasRatio ? `${formatFigure(second / first)}×` : nothing} ${basisTag(sides[0] ?? sides[1])}</span>
  </div>`;
}
