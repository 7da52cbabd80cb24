/** Vertical layout: where each process, lane and row lies, in pixels from the top of the content. */

import { firstWhere } from "../core/span";
import type { LaneTrack } from "./lane-choices";

export const ROW_PX = 18;
export const HEADING_PX = 20;
const LANE_PAD_PX = 2;
const COUNTER_PX = 34;
/** A collapsed lane shows this many of its depths, evenly spread, as a miniature. */
const PREVIEW_ROWS = 6;

export interface Box {
  topPx: number;
  heightPx: number;
}

export interface Heading extends Box {
  pid: string;
  process: string;
  laneCount: number;
  isFolded: boolean;
}

export interface Lane extends Box {
  track: LaneTrack;
  isCollapsed: boolean;
  bandRows: number;
}

/** One line of marks: the slices at one depth, a row of match bands, or a counter. */
export interface Row extends Box {
  lane: Lane;
  /** Negative for bands: -1 is the first row of them. */
  depth: number;
}

export interface LayoutOptions {
  collapsed: ReadonlySet<number>;
  /** Null for no headings at all. */
  folded: ReadonlySet<string> | null;
  bandRows: ReadonlyMap<number, number>;
}

export class LaneLayout {
  readonly headings: Heading[] = [];
  readonly lanes: Lane[] = [];
  readonly rows: Row[] = [];
  heightPx = 0;
  private readonly byTrack = new Map<number, Lane>();

  constructor(tracks: LaneTrack[], { collapsed, folded, bandRows }: LayoutOptions) {
    for (const track of tracks) {
      const { pid, process } = track;
      const isFolded = folded?.has(pid) ?? false;
      if (folded && this.headings.at(-1)?.pid !== pid) {
        this.headings.push({ pid, process, isFolded, laneCount: 0, ...this.claim(HEADING_PX) });
      }
      if (folded) this.headings[this.headings.length - 1].laneCount++;
      if (!isFolded) this.addLane(track, collapsed.has(track.id), bandRows.get(track.id) ?? 0);
    }
  }

  lane(track: number): Lane | undefined {
    return this.byTrack.get(track);
  }

  /** Where a slice is drawn. In a collapsed lane, every depth is on the whole miniature. */
  boxOf(track: number, depth: number): Box | undefined {
    const lane = this.lane(track);
    if (!lane) return undefined;
    const topPx = lane.topPx + LANE_PAD_PX;
    if (lane.track.counter) return { topPx, heightPx: COUNTER_PX - 1 };
    const line = depth < 0 ? -1 - depth : lane.bandRows + depth;
    return { topPx: topPx + (lane.isCollapsed ? 0 : line * ROW_PX), heightPx: ROW_PX - 1 };
  }

  private addLane(track: LaneTrack, isCollapsed: boolean, bandRows: number): void {
    const lines = isCollapsed ? 1 : bandRows + track.rowCount;
    const box = this.claim((track.counter ? COUNTER_PX : lines * ROW_PX) + 2 * LANE_PAD_PX);
    const lane = { track, isCollapsed, bandRows, ...box };
    this.lanes.push(lane);
    this.byTrack.set(track.id, lane);
    if (isCollapsed) {
      const count = Math.min(track.rowCount, PREVIEW_ROWS);
      const heightPx = Math.floor(ROW_PX / count);
      for (let line = 0; line < count; line++) {
        const depth = Math.floor((line * track.rowCount) / count);
        this.rows.push({ lane, depth, topPx: box.topPx + LANE_PAD_PX + line * heightPx, heightPx });
      }
      return;
    }
    for (let line = 0; line < lines; line++) {
      const depth = line < bandRows ? -1 - line : line - bandRows;
      this.rows.push({ lane, depth, ...(this.boxOf(track.id, depth) as Box) });
    }
  }

  private claim(heightPx: number): Box {
    this.heightPx += heightPx;
    return { topPx: this.heightPx - heightPx, heightPx };
  }
}

/** Those of some boxes, given from the top down, that reach into `view`. */
export function within<T extends Box>(boxes: T[], view: Box): T[] {
  const bottom = (box: Box) => box.topPx + box.heightPx;
  return boxes.slice(
    firstWhere(0, boxes.length, (index) => bottom(boxes[index]) >= view.topPx),
    firstWhere(0, boxes.length, (index) => boxes[index].topPx > bottom(view)),
  );
}
