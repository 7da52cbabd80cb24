/** How much of each buffer a tile takes, with the padding that the buffer's layout adds. */

import type { Chip } from "../core/chip";

export const DTYPE_BITS: Record<string, number> = {
  fp16: 16,
  bf16: 16,
  fp32: 32,
  int32: 32,
  int8: 8,
  fp8: 8,
  int4: 4,
};

const BLOCK_BITS = 256;
const FRACTAL_ROWS = 16;
const ACCUMULATOR_BYTES = 4;

export interface TileFit {
  memory: string;
  bytes: number;
  /** Of the buffer. Null if its size is unknown. */
  share: number | null;
}

const THOUSANDS = /(?<=\d),(?=\d{3}(?!\d))/g;
const BEFORE_ZERO = /(?<=\d),(?=0\d\d(?!\d))/g;

/** Null unless the text is whole positive sizes, such as `128×256`, `4,096x64` or `(128, 256)`. */
export function parseShape(text: string): number[] | null {
  const plain = text
    .normalize("NFKC")
    .replace(/[()[\]]/g, " ")
    .trim();
  // Where only commas part the sizes, only a leading zero shows one to be inside a number.
  const words = plain
    .replace(/[\sx×*]/i.test(plain) ? THOUSANDS : BEFORE_ZERO, "")
    .split(/[\s,x×*]+/i)
    .filter(Boolean);
  const isShape = words.length > 0 && words.every((word) => /^[1-9]\d{0,11}$/.test(word));
  return isShape ? words.map(Number) : null;
}

const roundUp = (size: number, step: number) => Math.ceil(size / step) * step;

export function fitTile(chip: Chip, shape: number[], dtype: string): TileFit[] {
  const [columns, rows = 1, ...outer] = [...shape].reverse();
  const matrices = outer.reduce((count, size) => count * size, 1);
  const rowBytes = roundUp(columns * DTYPE_BITS[dtype], BLOCK_BITS) / 8;
  const fractalRows = matrices * roundUp(rows, FRACTAL_ROWS);
  const needs: Record<string, number> = {
    UB: matrices * rows * rowBytes,
    L1: fractalRows * rowBytes,
    L0A: fractalRows * rowBytes,
    L0B: fractalRows * rowBytes,
    L0C: fractalRows * roundUp(columns, FRACTAL_ROWS) * ACCUMULATOR_BYTES,
  };
  return chip.memories
    .filter(({ memory }) => memory in needs)
    .map(({ memory, bytes }) => ({
      memory,
      bytes: needs[memory],
      share: bytes ? needs[memory] / bytes : null,
    }));
}
