/** The entry of the layout bundle, which runs as a worker so that the page stays alive. */

import { Graph, layout } from "@dagrejs/dagre";
import type { Layout, LayoutRequest } from "./layout";
import { ROOT } from "./tree";

const SPACING = { nodesep: 18, edgesep: 10, ranksep: 34, marginx: 12, marginy: 12 };

function layOut({ items, links }: LayoutRequest): Layout {
  // Dagre's support for nesting triples the ranks, so it is on only where it is needed.
  const compound = items.some(({ parent }) => parent !== ROOT);
  const graph = new Graph({ compound }).setGraph({ ...SPACING });
  for (const { id, width, height } of items) graph.setNode(`n${id}`, { width, height });
  for (const { id, parent } of items) if (parent !== ROOT) graph.setParent(`n${id}`, `n${parent}`);
  for (const { source, target } of links) graph.setEdge(`n${source}`, `n${target}`, {});
  layout(graph);
  const boxes = items.map(({ id }) => {
    const { x, y, width, height } = graph.node(`n${id}`);
    return [id, { x: x - width / 2, y: y - height / 2, width, height }] as const;
  });
  const routes = links.map(({ source, target }) => graph.edge(`n${source}`, `n${target}`).points);
  return { boxes: new Map(boxes), routes };
}

addEventListener("message", ({ data }: MessageEvent<LayoutRequest>) => postMessage(layOut(data)));
