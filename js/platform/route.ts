/** The route between two chosen memories. An end in L2 is one in GM that the cache serves. */

import { type Chip, type DataPath, formatRate } from "../core/chip";

/** Empty unless both ends are chosen and a route joins them. */
export function hopsBetween(chip: Chip, ends: string[]): DataPath[] {
  const [from, to] = ends.map((end) => (end === "L2" ? "GM" : end));
  const route = chip.routes.find((stops) => stops[0] === from && stops.at(-1) === to) ?? [];
  return route
    .slice(1)
    .flatMap((stop, index) =>
      chip.paths.filter(({ source, target }) => source === route[index] && target === stop),
    );
}

/** The hop as this route takes it. */
function taken(hop: DataPath, ends: string[]): DataPath {
  if (!ends.includes("L2")) return hop;
  if (hop.source === "GM") return { ...hop, source: "L2", gbPerS: hop.l2GbPerS };
  return hop.target === "GM" ? { ...hop, target: "L2", gbPerS: hop.l2GbPerS } : hop;
}

/** Among the hops that have a rate. */
export function slowestHop(hops: DataPath[], ends: string[]): DataPath | undefined {
  const rate = (hop: DataPath) => taken(hop, ends).gbPerS ?? 0;
  return hops.filter(rate).sort((a, b) => rate(a) - rate(b))[0];
}

const arrow = ({ source, target }: DataPath) => `${source} → ${target}`;

export function describeRoute(chip: Chip, ends: string[]): string {
  const [from, to] = ends;
  const origin = from === "L2" ? "L2, the cache of GM" : from;
  if (!to) return `From ${origin}: now click where the data should go.`;
  if (ends.includes("L2") && ends.includes("GM"))
    return "L2 caches GM by itself. No instruction moves data between them.";
  if (!chip.paths.length) return "This chip has no path table, so no route is known.";
  const hops = hopsBetween(chip, ends).map((hop) => taken(hop, ends));
  if (!hops.length) {
    const reason = to === "L0C" ? " Only the cube's arithmetic writes to L0C." : "";
    return `No move leads from ${from} to ${to}.${reason}`;
  }
  const slowest = slowestHop(hops, ends);
  const unrated = hops.filter(({ gbPerS }) => !gbPerS).map(arrow);
  return [
    `${[from, ...hops.map(({ target }) => target)].join(" → ")}.`,
    slowest && `Slowest hop: ${arrow(slowest)}, ${formatRate(slowest)} per core.`,
    unrated.length > 0 && `No rate is known for ${unrated.join(" or ")}.`,
    hops[0].isInferred && "These paths are inferred.",
  ]
    .filter(Boolean)
    .join(" ");
}
