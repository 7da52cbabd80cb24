/** The details of the selected slices, in the form that panels use. */

import type { Details, Places, SliceRecord } from "./source";
import type { Span } from "./span";
import { textAt } from "./wire";

export interface Place extends Span {
  id: number;
  track: number;
  depth: number;
  name: string;
}

export function placeAt(places: Places, row: number): Place {
  return {
    id: places.id[row],
    track: places.track[row],
    depth: places.depth[row],
    name: textAt(places.name, row) ?? "",
    startNs: places.startNs[row],
    endNs: places.endNs[row],
  };
}

export class Focus {
  readonly records: SliceRecord[];
  private readonly places: Places;

  constructor(details: Details) {
    this.records = details.records;
    this.places = details.places;
  }

  /** Any slice that a record mentions. */
  place(id: number): Place {
    return placeAt(this.places, this.places.id.indexOf(id));
  }

  get selected(): Place[] {
    return this.records.map((record) => this.place(record.id));
  }

  get routes(): Place[][] {
    const routes = this.records.flatMap((record) => record.routes ?? []);
    return routes.map((route) => route.map((id) => this.place(id)));
  }

  /** The kernels and collectives that the selected slices launched. */
  get launched(): Place[] {
    const selected = new Set(this.records.map((record) => record.id));
    return this.routes
      .map((route) => route[route.length - 1])
      .filter(({ id }) => !selected.has(id));
  }
}
