/** Slices' details in a saved page: from recorded pages, or else from the slices' columns. */

import { type Place, placeAt } from "../core/focus";
import type { Details, Places, SliceRecord } from "../core/source";
import { hull } from "../core/span";
import { textAt } from "../core/wire";
import type { SavedView } from "./saved-view";
import type { SavedSlices } from "./slices";

const NOT_KEPT = "The selected slices were left out of this page to keep it small.";

export async function answerDetails(
  { slices }: { slices: number[] },
  saved: SavedView,
): Promise<Details> {
  const pageOf = await saved.part<Int32Array>("details index");
  const found = await Promise.all(
    slices
      .toSorted((a, b) => a - b)
      .map(async (id) =>
        pageOf[id] >= 0
          ? fromPage(id, await saved.part<Details>(`details ${pageOf[id]}`))
          : fromColumns(id, await saved.slices()),
      ),
  );
  const known = found.filter((each) => each !== null);
  if (!known.length) throw new Error(NOT_KEPT);
  const tables = new Set(known.map((each) => each.places));
  return { records: known.map((each) => each.record), places: joined([...tables]) };
}

export async function answerExtent({ slices }: { slices: number[] }, saved: SavedView) {
  const all = await saved.slices();
  const kept = slices.map((id) => all.positionOf(id)).filter((at) => at >= 0);
  if (!kept.length) throw new Error(NOT_KEPT);
  return hull(kept.map((at) => placeAt(all.columns, at)));
}

function fromPage(id: number, { records, places }: Details) {
  const record = records.find((each) => each.id === id);
  return record ? { record, places } : null;
}

function fromColumns(id: number, slices: SavedSlices) {
  const { columns } = slices;
  const at = slices.positionOf(id);
  if (at < 0) return null;
  const beside = (step: number) => {
    let other = at + step;
    while (columns.track[other] === columns.track[at] && columns.row[other] !== columns.row[at]) {
      other += step;
    }
    return columns.row[other] === columns.row[at] ? columns.id[other] : null;
  };
  const record: SliceRecord = {
    id,
    category: textAt(columns.category, at),
    selfNs: columns.selfNs[at],
    parent: columns.parent[at] < 0 ? null : columns.parent[at],
    child: columns.parent[at + 1] === id ? columns.id[at + 1] : null,
    previous: beside(-1),
    next: beside(1),
    kernelCount: columns.kernelCount[at],
    deviceNs: columns.deviceNs[at],
    args: [["Not saved", "Arguments, stack and links were left out to keep this page small."]],
    stack: null,
    inputs: [],
    outputs: [],
    kernel: [],
    routes: null,
    links: null,
  };
  const mentioned = [id, record.parent, record.child, record.previous, record.next];
  const places = mentioned.flatMap((each) =>
    each === null ? [] : [placeAt(columns, slices.positionOf(each))],
  );
  return { record, places: asColumns(places) };
}

function joined(tables: Places[]): Places {
  if (tables.length === 1) return tables[0];
  return asColumns(tables.flatMap((table) => Array.from(table.id, (_, at) => placeAt(table, at))));
}

function asColumns(places: Place[]): Places {
  return {
    id: Int32Array.from(places, (place) => place.id),
    track: Int32Array.from(places, (place) => place.track),
    depth: Int32Array.from(places, (place) => place.depth),
    startNs: Float64Array.from(places, (place) => place.startNs),
    endNs: Float64Array.from(places, (place) => place.endNs),
    name: { codes: Int32Array.from(places.keys()), values: places.map((place) => place.name) },
  };
}
