/** Vertical layout: where each process, lane and row lies, in pixels from the top of the content. */

import type { Track } from "../core/source";
import { firstWhere } from "../core/span";

export const ROW_PX = 18;
export const HEADING_PX = 20;
const LANE_PAD_PX = 2;
const PREVIEW_PX = 8;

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
  track: Track;
  isCollapsed: boolean;
  bandRows: number;
}

/** One line of marks: the slices at one depth, or a row of match bands. */
export interface Row extends Box {
  lane: Lane;
  /** Negative for bands: -1 is the first row of them. */
  depth: number;
}

export interface LaneChoices {
  collapsed: ReadonlySet<number>;
  foldedProcesses: ReadonlySet<string>;
}

/** Lanes that matter less to someone looking for ops to fuse. */
export function startsCollapsed(track: Track): boolean {
  const isDetail = ["python_frames", "runtime", "device_annotation"].includes(track.kind);
  return isDetail && track.rowCount > 1;
}

export class LaneLayout {
  readonly headings: Heading[] = [];
  readonly lanes: Lane[] = [];
  readonly rows: Row[] = [];
  heightPx = 0;
  private readonly byTrack = new Map<number, Lane>();

  constructor(tracks: Track[], choices: LaneChoices, bandRows: ReadonlyMap<number, number>) {
    for (const track of tracks) {
      let heading = this.headings.at(-1);
      if (heading?.pid !== track.pid) {
        const { pid, process } = track;
        const isFolded = choices.foldedProcesses.has(pid);
        heading = { pid, process, isFolded, laneCount: 0, ...this.claim(HEADING_PX) };
        this.headings.push(heading);
      }
      heading.laneCount++;
      if (!heading.isFolded) {
        this.addLane(track, choices.collapsed.has(track.id), bandRows.get(track.id) ?? 0);
      }
    }
  }

  lane(track: number): Lane | undefined {
    return this.byTrack.get(track);
  }

  /** Where a slice is drawn. In a collapsed lane, every depth is on the preview. */
  boxOf(track: number, depth: number): Box | undefined {
    const lane = this.lane(track);
    if (!lane) return undefined;
    if (lane.isCollapsed) {
      return { topPx: lane.topPx + (lane.heightPx - PREVIEW_PX) / 2, heightPx: PREVIEW_PX };
    }
    const line = depth < 0 ? -1 - depth : lane.bandRows + depth;
    return { topPx: lane.topPx + LANE_PAD_PX + line * ROW_PX, heightPx: ROW_PX - 1 };
  }

  private addLane(track: Track, isCollapsed: boolean, bandRows: number): void {
    const depths = isCollapsed
      ? [0]
      : Array.from({ length: bandRows + track.rowCount }, (_, line) =>
          line < bandRows ? -1 - line : line - bandRows,
        );
    const box = this.claim(depths.length * ROW_PX + 2 * LANE_PAD_PX);
    const lane = { track, isCollapsed, bandRows, ...box };
    this.lanes.push(lane);
    this.byTrack.set(track.id, lane);
    for (const depth of depths) {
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
