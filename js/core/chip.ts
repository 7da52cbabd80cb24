/** A chip as `views/platform` describes it, and how its figures read. Unknown is null. */

import { formatBytes, formatCount } from "./format";

export interface Memory {
  memory: string;
  bytes: number | null;
  role: string | null;
  basis: "chip file" | "compiler constant" | null;
}

/** Rates are one core's. */
export interface DataPath {
  source: string;
  target: string;
  pipe: string | null;
  bytesPerCycle: number | null;
  gbPerS: number | null;
  l2GbPerS: number | null;
  isInferred: boolean;
}

export interface TreeNode {
  label: string;
  value: string | number | null;
  unit: string;
  basis: "file" | "estimate" | "assumed";
  children: TreeNode[];
  /** Whether a child that is missing does not exist. Else it is only unknown. */
  isComplete: boolean;
}

export interface Intrinsic {
  name: string;
  core: string;
  category: string;
  variants: string[];
}

export interface Chip {
  id: string;
  name: string;
  /** Null for the built-in catalogue. */
  file: string | null;
  arch: number | null;
  isLite: boolean;
  hasFixpipe: boolean;
  hasSplitCores: boolean;
  aiCores: number | null;
  cubeCores: number | null;
  vectorCores: number | null;
  aicpus: number | null;
  cubeMhz: number | null;
  vectorMhz: number | null;
  warnings: string[];
  /** Only those that the chip has. */
  memories: Memory[];
  paths: DataPath[];
  /** The nearest route between every two memories that have one. */
  routes: string[][];
  ceilings: [string, number][];
  memoryRoofNote: string;
  /** The profile's clock, if this may be its chip. The ceilings are then at this clock. */
  measuredMhz: number | null;
  /** The profile's evidence says that this was not its chip. */
  isRuledOut: boolean;
  tree: TreeNode;
  intrinsicTable: number;
}

export interface ChipDescriptions {
  chips: Chip[];
  intrinsicTables: Intrinsic[][];
  problems: { id: string; message: string }[];
}

export interface ChipSummary {
  ids: string[];
  /** Ids of the chips that fit the profile, the likeliest first. */
  fitting: string[];
  /** Those, and the models that no profile tells from them. */
  candidates: string[];
  evidence: string[];
}

declare module "./source" {
  interface Summary {
    chips: ChipSummary;
  }
}

export function shortChipName(name: string): string {
  return name.replace(/^Ascend/, "");
}

export function memoryOf(chip: Chip, name: string): Memory | undefined {
  return chip.memories.find(({ memory }) => memory === name);
}

export function originOf(chip: Chip): string {
  return chip.file ?? "the built-in catalogue";
}

/** Three significant digits, or every digit of a larger number. */
export function formatFigure(value: number): string {
  return value >= 1000 ? formatCount(Math.round(value)) : String(Number(value.toPrecision(3)));
}

/** Whole, to fit on a wire. */
export function formatPercent(share: number): string {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`;
}

export function formatCapacity(bytes: number | null): string {
  return bytes === null ? "unknown" : formatBytes(bytes);
}

/** The files give one figure for all of a family's memory parts, so GM's rate is an estimate. */
export function formatRate({ source, target, gbPerS }: DataPath): string | null {
  const isEstimate = source === "GM" || target === "GM";
  return gbPerS === null ? null : `${isEstimate ? "≈" : ""}${formatFigure(gbPerS)} GB/s`;
}
