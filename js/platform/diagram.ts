/** The block diagram of a chip, coloured by pipe time, with a route lit. */

import { html, nothing, svg } from "lit-html";
import { classMap } from "lit-html/directives/class-map.js";
import {
  type Chip,
  type DataPath,
  formatCapacity,
  formatFigure,
  formatPercent,
  formatRate,
  type Memory,
  originOf,
} from "../core/chip";
import { type Box, centre, floorPlan, HEIGHT, WIDTH, type Wire } from "./floor-plan";
import { activePipes, busiestPipe, type Metrics, pipeLabel } from "./metrics";
import { hopsBetween, slowestHop } from "./route";
import type { TileFit } from "./tile";
import { arrow, wireLabel } from "./wires";

export interface Scene {
  chip: Chip;
  /** The chip is only the likeliest of several. */
  isGuess: boolean;
  metrics: Metrics | null;
  /** "measured", or what to say instead. */
  basis: string;
  /** The chosen ends of a route: none, one or two. */
  ends: string[];
  tile: TileFit[];
  choose(memory: string): void;
}

const SHORT_NAMES: Record<string, string> = { FIX_QUANT_PRE: "Quant", BT: "Bias" };
const UNIT_PIPES: Record<string, string> = {
  Cube: "aic_mac",
  Vector: "aiv_vec",
  Fixpipe: "aic_fixpipe",
  aic_scalar: "aic_scalar",
  aiv_scalar: "aiv_scalar",
};

function rect({ left, top, right, bottom }: Box, radius = 6, shift = 0) {
  return svg`<rect x=${left + shift} y=${top + shift} width=${right - left} height=${bottom - top} rx=${radius} />`;
}

/** How busy a pipe was, for the style sheet and the label. */
function heatOf({ chip, metrics }: Scene, pipe: string | null) {
  const pipes = activePipes(metrics);
  // A unified core has one of each pipe, filed under the cube's name.
  const names = [pipe, chip.hasSplitCores ? null : pipe?.replace("aiv", "aic")];
  const [measure] = names.flatMap((wanted) => pipes.filter(({ name }) => name === wanted));
  const share = measure ? measure.part / measure.whole : null;
  return {
    share,
    text: share === null ? "" : formatPercent(share),
    style: share === null ? "" : `--npl-heat:${Math.min(share, 1) * 100}%`,
    classes: { "npl-hot": !!measure, "npl-busiest": !!measure && measure === busiestPipe(metrics) },
  };
}

export function diagram(scene: Scene) {
  const { chip, ends } = scene;
  const { frames, boxes, paths, feeds } = floorPlan(chip);
  const hops = hopsBetween(chip, ends);
  const lit = new Set([...ends, ...hops.slice(1).map(({ source }) => source)]);
  const blocks = [...boxes].map(([name, place]) => {
    const memory = chip.memories.find((each) => each.memory === name);
    return memory
      ? memoryBlock(scene, memory, place, lit.has(name))
      : unitBlock(scene, name, place);
  });
  // The lit wires come last, to lie over any that share their lane.
  paths.sort((a, b) => Number(hops.includes(a.path)) - Number(hops.includes(b.path)));
  return html`<svg class="npl-diagram ${hops.length ? "npl-routed" : ""}" viewBox="0 0 ${WIDTH} ${HEIGHT}"
    role="group" aria-label="Block diagram of ${chip.name}">
    ${heading(scene)}
    ${frames.map((frame, index) => coreFrame(chip, frame, index === 1))}
    ${blocks}
    <g class="npl-wire npl-feed">${feeds.map((feed) => arrow(feed, 1.2))}</g>
    ${paths.map(({ path, wire }) => pathWire(scene, path, wire, hops))}
    ${legend(scene)}
  </svg>`;
}

function heading({ chip, isGuess }: Scene) {
  const cube = new Map(chip.ceilings).get("cube_fp16_tflops");
  const facts = [
    chip.arch && `architecture ${chip.arch}${chip.isLite ? " (lite)" : ""}`,
    chip.aicpus && `${chip.aicpus} AICPUs`,
    cube &&
      `cube peak ≈${formatFigure(cube)} TFLOPS in fp16 at ${chip.measuredMhz ?? chip.cubeMhz} MHz`,
  ];
  return svg`<text class="npl-heading" x="4" y="28"><tspan class="npl-chip-name"
    >${chip.name.replace(/^(Ascend|Kirin)/, "$1 ")}${isGuess ? "?" : ""}</tspan
    ><tspan dx="14">${facts.filter(Boolean).join("  ·  ")}</tspan></text>`;
}

function coreFrame(chip: Chip, frame: Box, isVector: boolean) {
  const [title, count, mhz] = isVector
    ? ["Vector core", chip.vectorCores, chip.vectorMhz]
    : chip.hasSplitCores
      ? ["Cube core", chip.cubeCores, chip.cubeMhz]
      : ["AI core", chip.aiCores, chip.cubeMhz];
  const hasExtra = !chip.hasSplitCores && chip.arch === 2002 && chip.vectorCores;
  const facts = [
    mhz && `rated ${mhz} MHz`,
    hasExtra && `and ${chip.vectorCores} further vector cores`,
  ];
  const copies = (count ?? 1) > 1 ? [8, 4, 0] : [0];
  return svg`<g class="npl-frame ${isVector ? "npl-vector-side" : ""}">
    ${copies.map((shift) => rect(frame, 10, shift))}
    <text x=${frame.left + 16} y=${isVector ? frame.bottom - 11 : frame.top + 21}
      ><tspan class="npl-name">${title}${count ? ` × ${count}` : ""}</tspan
      ><tspan class="npl-rate" dx="8">${facts.filter(Boolean).join(", ")}</tspan></text>
  </g>`;
}

function memoryBlock(
  scene: Scene,
  { memory, bytes, role, basis }: Memory,
  place: Box,
  isLit: boolean,
) {
  const [x, y] = centre(place);
  const height = place.bottom - place.top;
  const name = SHORT_NAMES[memory] ?? memory;
  const size = `${basis === "compiler constant" ? "≈" : ""}${formatCapacity(bytes)}`;
  const title = `${memory}: ${role}, ${size}${basis ? ` (${basis})` : ""}`;
  const words =
    height < 60 ? [] : place.right - place.left > 95 ? [role] : (role ?? "").split(/ (?=\S+$)/);
  // The wires to GM cross L2, so both keep their words in the stretch that no wire uses.
  const top = (height > 300 ? 220 : y) - words.length * 6;
  const text =
    height < 34
      ? svg`<text x=${x} y=${y + 4}><tspan class="npl-small-name">${name}</tspan><tspan dx="5">${size}</tspan></text>`
      : svg`<text class="npl-name" x=${x} y=${top - 2}>${name}</text>
        <text x=${x} y=${top + 12}>${size}</text>
        ${words.map((word, line) => svg`<text class="npl-rate" x=${x} y=${top + 26 + line * 12}>${word}</text>`)}`;
  const choose = (event: Event) => {
    if (event instanceof KeyboardEvent && !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    scene.choose(memory);
  };
  return svg`<g class=${classMap({ "npl-buffer": true, "npl-lit": isLit, "npl-vector-side": memory === "UB", "npl-shared": memory === "GM" || memory === "L2" })}
    role="button" tabindex="0" aria-label=${memory} aria-pressed=${scene.ends.includes(memory)}
    @click=${choose} @keydown=${choose}>
    <title>${title}</title>${rect(place)}${text}${gauge(scene, memory, place)}
  </g>`;
}

/** How much of a buffer the tile fills. */
function gauge({ tile }: Scene, memory: string, { left, right, bottom }: Box) {
  const share = tile.find((fit) => fit.memory === memory)?.share;
  if (!share) return nothing;
  return svg`<path class="npl-gauge ${share > 1 ? "npl-overfull" : ""}"
    d="M${left + 5} ${bottom - 2.5}h${(right - left - 10) * Math.min(share, 1)}" />`;
}

function unitBlock(scene: Scene, name: string, place: Box) {
  const pipe = UNIT_PIPES[name];
  const heat = heatOf(scene, pipe);
  const [x, y] = centre(place);
  const [width, height] = [place.right - place.left, place.bottom - place.top];
  const text =
    Math.min(width, height) < 40
      ? svg`<text x=${x} y=${y + 4} transform="rotate(${width < height ? -90 : 0} ${x} ${y})"
          class="npl-small-name">${pipeLabel(pipe)} ${heat.text}</text>`
      : svg`<text class="npl-name" x=${x} y=${y + (heat.text ? -4 : 5)}>${name}</text>
        <text class="npl-name" x=${x} y=${y + 14}>${heat.text}</text>`;
  return svg`<g class=${classMap({ "npl-unit": true, "npl-vector-side": pipe.startsWith("aiv"), ...heat.classes })}
    style=${heat.style} data-pipe=${pipe}>${rect(place, height < 40 ? 10 : 6)}${text}</g>`;
}

function pathWire(scene: Scene, path: DataPath, wire: Wire, hops: DataPath[]) {
  const heat = heatOf(scene, path.pipe);
  const isLit = hops.includes(path);
  const isSlowest = isLit && path === slowestHop(hops, scene.ends);
  const viaCache = path.l2GbPerS && scene.chip.memories.some(({ memory }) => memory === "L2");
  const rate = [formatRate(path), viaCache && `L2 ${formatFigure(Number(path.l2GbPerS))}`];
  const pipe = isSlowest ? "slowest" : [path.pipe && pipeLabel(path.pipe), heat.text].join(" ");
  const perCycle = path.bytesPerCycle
    ? `${formatFigure(path.bytesPerCycle)} bytes per cycle`
    : "no rate given";
  const classes = { "npl-wire": true, "npl-lit": isLit, "npl-slowest": isSlowest };
  return svg`<g class=${classMap({ ...classes, "npl-inferred": path.isInferred, ...heat.classes })}
    style=${heat.style} data-path="${path.source} ${path.target}">
    <title>${path.source} → ${path.target}: ${perCycle}</title>
    ${arrow(wire, isLit ? 3 : 1.4 + 2.4 * Math.min(heat.share ?? 0, 1))}
    ${wireLabel(wire, pipe, rate.filter(Boolean).join(" · "))}
  </g>`;
}

function legend({ chip, metrics, basis }: Scene) {
  const keys = [
    `From ${originOf(chip)}`,
    "rates per core",
    "≈ estimated",
    chip.paths.some(({ isInferred }) => isInferred) && "dashed: inferred",
  ];
  const steps = [0, 20, 40, 60, 80, 100].map(
    (heat, step) => svg`<g class="npl-unit npl-hot" style="--npl-heat:${heat}%"
      ><rect x=${760 + step * 16} y="473" width="13" height="10" rx="2" /></g>`,
  );
  const scale = svg`<g class="npl-rate">
    <text x="754" y="482" text-anchor="end">Busy time, ${basis}: 0</text>
    ${steps}<text x="874" y="482">100%</text>
  </g>`;
  return svg`<text class="npl-heading" x="4" y="482">${keys.filter(Boolean).join("  ·  ")}</text>
    ${activePipes(metrics).length ? scale : nothing}`;
}
