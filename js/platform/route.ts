/** The route between two chosen memories. */

import { type Chip, type DataPath, formatRate } from "../core/chip";

/** Empty unless both ends are chosen and a route joins them. */
export function hopsBetween(chip: Chip, [from, to]: string[]): DataPath[] {
  const route = chip.routes.find((stops) => stops[0] === from && stops.at(-1) === to) ?? [];
  return route
    .slice(1)
    .flatMap((stop, index) =>
      chip.paths.filter(({ source, target }) => source === route[index] && target === stop),
    );
}

/** Among the hops that have a rate. */
export function slowestHop(hops: DataPath[]): DataPath | undefined {
  return hops.filter(({ gbPerS }) => gbPerS).sort((a, b) => Number(a.gbPerS) - Number(b.gbPerS))[0];
}

const arrow = ({ source, target }: DataPath) => `${source} → ${target}`;

export function describeRoute(chip: Chip, ends: string[]): string {
  const [from, to] = ends;
  if (!to) return `From ${from}: now click where the data should go.`;
  if (!chip.paths.length) return "This chip has no path table, so no route is known.";
  const hops = hopsBetween(chip, ends);
  if (!hops.length) {
    const reason = to === "L0C" ? " Only the cube's arithmetic writes to L0C." : "";
    return `No move leads from ${from} to ${to}.${reason}`;
  }
  const slowest = slowestHop(hops);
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
