/** The slices that a saved page holds. `sharing/slices.py` packs them. */

import type { Marks } from "../core/source";
import { firstWhere } from "../core/span";
import type { TextColumn } from "../core/wire";

interface Plain {
  track: Int32Array;
  depth: Int32Array;
  row: Int32Array;
  name: TextColumn;
  category: TextColumn;
  /** Of the kernels that the slice and its children launched. */
  kernelCount: Int32Array;
  deviceNs: Float64Array;
}

export interface PackedSlices extends Plain {
  count: Int32Array;
  isKept: Int32Array;
  idStep: Int32Array;
  idsToParent: Int32Array;
  startStepNs: Float64Array;
  durNs: Float64Array;
  childrenNs: Float64Array;
}

/** Sorted by id, which is by track and then start, so a parent comes before its children. */
export interface SliceColumns extends Plain {
  id: Int32Array;
  /** An id, or -1. The parent of a kept slice is always kept. */
  parent: Int32Array;
  startNs: Float64Array;
  endNs: Float64Array;
  selfNs: Float64Array;
}

type Numbers = Int32Array | Float64Array;

export function accumulate<T extends Numbers>(steps: T): T {
  for (let index = 1; index < steps.length; index++) steps[index] += steps[index - 1];
  return steps;
}

export function gather<T extends Numbers | TextColumn>(column: T, positions: Int32Array): T {
  if ("codes" in column) return { ...column, codes: gather(column.codes, positions) };
  return column.slice(0, positions.length).map((_, index) => column[positions[index]]) as T;
}

export class SavedSlices {
  /** Whether some slices are missing from `columns`. If not, a slice's position is its id. */
  readonly isThinned: boolean;
  /** The slices that were kept. */
  readonly columns: SliceColumns;
  /** Those, and the runs that stand for the others. Sorted by id. */
  readonly marks: Marks;
  private byRow: Int32Array[] | undefined;

  constructor(packed: PackedSlices) {
    const { count, isKept, idStep, idsToParent, startStepNs, durNs, childrenNs, ...plain } = packed;
    const [id, startNs] = [accumulate(idStep), accumulate(startStepNs)];
    const all: SliceColumns = {
      ...plain,
      id,
      parent: idsToParent.map((distance, index) => (distance < 0 ? -1 : id[index] - distance)),
      startNs,
      endNs: durNs.map((ns, index) => startNs[index] + ns),
      selfNs: childrenNs.map((ns, index) => durNs[index] - ns),
    };
    this.marks = { ...all, count };
    this.isThinned = isKept.includes(0);
    this.columns = { ...all };
    if (!this.isThinned) return;
    const kept = id.map((_, index) => index).filter((index) => isKept[index]);
    for (const [name, column] of Object.entries(all)) {
      Object.assign(this.columns, { [name]: gather(column, kept) });
    }
  }

  /** Where a slice is in `columns`, or -1. */
  positionOf(id: number): number {
    const ids = this.columns.id;
    const position = firstWhere(0, ids.length, (index) => ids[index] >= id);
    return ids[position] === id ? position : -1;
  }

  /** For each row, the positions in `marks` of what it holds, in order of time. */
  get rows(): Int32Array[] {
    if (this.byRow) return this.byRow;
    const { row } = this.marks;
    const sizes = new Int32Array(row.reduce((most, each) => Math.max(most, each), 0) + 1);
    for (let index = 0; index < row.length; index++) sizes[row[index]]++;
    const rows = Array.from(sizes, (size) => new Int32Array(size));
    for (let index = row.length - 1; index >= 0; index--) {
      rows[row[index]][--sizes[row[index]]] = index;
    }
    this.byRow = rows;
    return rows;
  }
}
