/** The operator and flame statistics in a saved page, as `views/core/groupings.py` gives them. */

import { groupBy } from "../core/group-by";
import {
  type Flame,
  type GroupingRequest,
  type Histogram,
  MEASURES,
  type Table,
} from "../core/groupings";
import type { TextColumn } from "../core/wire";
import type { SavedView } from "./saved-view";
import { accumulate, gather } from "./slices";

const MOST_TABLE_ROWS = 3_000;
const HISTOGRAM_BINS = 30;
const SLOWEST = 3;
const THINNED = "This page was thinned, so it has statistics of the whole profile only.";

interface PackedGrouping {
  groups: { label: TextColumn; api: TextColumn; parent: Float64Array };
  /**
   * By id. `ownNs` is device time, and `lagNs` is how long after its launch a task began.
   * Without `hasLength`, a member adds nothing to its group's total.
   */
  members: Record<"idStep" | "code" | "hasLength", Int32Array> &
    Record<"ownNs" | "lagNs", Float64Array>;
}

interface Member {
  id: number;
  code: number;
  durNs: number;
  totalNs: number;
  selfNs: number;
  deviceNs: number;
}

/** What a step launched, or the parts of slices that lie in a range. A flame graph always cuts. */
export async function membersIn(saved: SavedView, { grouping, scope }: GroupingRequest) {
  if (!saved.has(`grouping ${grouping}`)) throw new Error(THINNED);
  const { groups, members } = await saved.part<PackedGrouping>(`grouping ${grouping}`);
  const { columns } = await saved.slices();
  const [isFlame, isTask] = [grouping.startsWith("flame/"), grouping.startsWith("kernels/")];
  const holds = (ns: number) => scope.startNs <= ns && ns < scope.endNs;
  const overlapNs = (startNs: number, endNs: number) =>
    Math.max(Math.min(endNs, scope.endNs) - Math.max(startNs, scope.startNs), 0);

  function ownNsInside(id: number): number {
    let ns = overlapNs(columns.startNs[id], columns.endNs[id]);
    const isBelow = (at: number) =>
      columns.track[at] === columns.track[id] && columns.startNs[at] < columns.endNs[id];
    for (let at = id + 1; isBelow(at); at++) {
      if (columns.parent[at] === id) ns -= overlapNs(columns.startNs[at], columns.endNs[at]);
    }
    return Math.max(ns, 0);
  }

  const found: Member[] = [];
  for (const [row, id] of accumulate(members.idStep.slice()).entries()) {
    const [startNs, endNs] = [columns.startNs[id], columns.endNs[id]];
    const launchedNs = startNs - members.lagNs[row];
    const member = { id, code: members.code[row], durNs: endNs - startNs };
    let [selfNs, deviceNs] = [columns.selfNs[id], members.ownNs[row]];
    if (isFlame) {
      const lastNs = members.hasLength[row] ? launchedNs + member.durNs : launchedNs;
      if (launchedNs >= scope.endNs || lastNs < scope.startNs) continue;
      member.durNs = overlapNs(launchedNs, lastNs);
      if (!holds(launchedNs)) deviceNs = 0;
    } else if (scope.isStep) {
      if (!holds(launchedNs)) continue;
    } else {
      const insideNs = overlapNs(startNs, endNs);
      if (!insideNs && !holds(startNs)) continue;
      if (insideNs < member.durNs) selfNs = ownNsInside(id);
      if (isTask) deviceNs = insideNs;
      member.durNs = insideNs;
    }
    found.push({ ...member, totalNs: member.durNs * members.hasLength[row], selfNs, deviceNs });
  }
  return { groups, members: found };
}

function sum(members: Member[], value: (member: Member) => number): number {
  return members.reduce((total, member) => total + value(member), 0);
}

function toColumns<K extends string>(keys: readonly K[], rows: Record<K, number>[]) {
  const columns = keys.map((key) => [key, Float64Array.from(rows, (row) => row[key])]);
  return Object.fromEntries(columns) as Record<K, Float64Array>;
}

/** A half goes to the even neighbour, as in Polars. */
function round(value: number): number {
  return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}

function percentile(sorted: Float64Array, share: number): number {
  const place = (sorted.length - 1) * share;
  const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return round(below + (above - below) * (place % 1));
}

export async function answerTable(request: GroupingRequest, saved: SavedView): Promise<Table> {
  const { groups, members } = await membersIn(saved, request);
  const allSelfNs = Math.max(
    sum(members, ({ selfNs }) => selfNs),
    1,
  );
  const rows = Array.from(
    groupBy(members, ({ code }) => code),
    ([code, group]) => {
      const sorted = Float64Array.from(group, ({ durNs }) => durNs).sort();
      const [totalNs, selfNs] = [sum(group, (m) => m.totalNs), sum(group, (m) => m.selfNs)];
      return {
        code,
        count: group.length,
        totalNs,
        selfNs,
        deviceNs: sum(group, ({ deviceNs }) => deviceNs),
        share: selfNs / allSelfNs,
        meanNs: round(sum(group, ({ durNs }) => durNs) / group.length),
        p50Ns: percentile(sorted, 0.5),
        p90Ns: percentile(sorted, 0.9),
        p99Ns: percentile(sorted, 0.99),
        maxNs: percentile(sorted, 1),
      };
    },
  ).sort((a, b) => b.selfNs - a.selfNs || a.code - b.code);
  const groupCount = rows.length;
  rows.splice(MOST_TABLE_ROWS);
  const label = gather(
    groups.label,
    Int32Array.from(rows, ({ code }) => code),
  );
  return { rows: { ...toColumns([...MEASURES, "code"], rows), label }, groupCount };
}

export async function answerHistogram(
  request: GroupingRequest & { code: number },
  saved: SavedView,
): Promise<Histogram> {
  const members = (await membersIn(saved, request)).members
    .filter(({ code }) => code === request.code)
    .sort((a, b) => b.durNs - a.durNs);
  const shortestNs = members.at(-1)?.durNs ?? 0;
  const widthNs = Math.floor(((members[0]?.durNs ?? 0) - shortestNs) / HISTOGRAM_BINS) + 1;
  const bins = groupBy(members, ({ durNs }) => durNs - ((durNs - shortestNs) % widthNs));
  const rows = Array.from(bins, ([fromNs, bin]) => ({
    fromNs,
    toNs: fromNs + widthNs,
    count: bin.length,
    longest: bin[0].id,
  }));
  return {
    bins: toColumns(["fromNs", "toNs", "count", "longest"], rows.reverse()),
    slowest: toColumns(["id", "durNs"], members.slice(0, SLOWEST)),
  };
}

export async function answerFlame(request: GroupingRequest, saved: SavedView): Promise<Flame> {
  const { groups, members } = await membersIn(saved, request);
  const rows = Array.from(
    groupBy(members, ({ code }) => code),
    ([code, group]) => ({
      code,
      parent: groups.parent[code],
      count: group.length,
      hostNs: sum(group, ({ totalNs }) => totalNs),
      deviceNs: sum(group, ({ deviceNs }) => deviceNs),
    }),
  ).sort((a, b) => a.code - b.code);
  const byCode = new Map(rows.map((row) => [row.code, row]));
  // Parents come first, so a row still has its total when it is taken from its parent's.
  for (const { parent, hostNs } of rows) {
    const above = byCode.get(parent);
    if (above) above.hostNs = Math.max(above.hostNs - hostNs, 0);
  }
  const codes = Int32Array.from(rows, ({ code }) => code);
  const numbers = toColumns(["code", "parent", "count", "hostNs", "deviceNs"], rows);
  return {
    nodes: { ...numbers, label: gather(groups.label, codes), api: gather(groups.api, codes) },
    pathCount: rows.length,
  };
}

export async function answerCode(
  { grouping, id }: { grouping: string; id: number },
  saved: SavedView,
) {
  if (!saved.has(`grouping ${grouping}`)) return null;
  const { members } = await saved.part<PackedGrouping>(`grouping ${grouping}`);
  return members.code[accumulate(members.idStep.slice()).lastIndexOf(id)] ?? null;
}
