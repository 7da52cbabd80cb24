/** The platform inspector: a chip's diagram, hierarchy and intrinsics, and a comparison. */

import { computed, type ReadonlySignal, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer } from "../core/answer";
import type { Chip, ChipDescriptions, ChipSummary } from "../core/chip";
import { ChipChoice } from "../core/chip-choice";
import { choice as buttonRow } from "../core/controls";
import { plural } from "../core/format";
import type { MountView } from "../core/host";
import { addChild, show } from "../core/lifetime";
import { remember } from "../core/options";
import type { Panel, PanelContext } from "../core/panel";
import { addRoot } from "../core/profile-view";
import type { Store } from "../core/store";
import { saveButton } from "../sharing/save-button";
import { ChipComparison } from "./comparison";
import { diagram } from "./diagram";
import { IntrinsicTable } from "./intrinsics";
import { headline, limitVerdict } from "./limit";
import { followMetrics, type Metrics } from "./metrics";
import { chipPicker, evidenceList, noChip, ruledOutWarning } from "./picker";
import { basisOf, busiestText, pipeList } from "./pipe-list";
import { describeRoute } from "./route";
import { saveSvg } from "./save-svg";
import { DTYPE_BITS } from "./tile";
import { TileCheck } from "./tile-check";
import { hierarchy } from "./tree";
import "./diagram.css";
import "./platform.css";

type Surroundings = Pick<PanelContext, "bind" | "lifetime">;

export const mountPlatform: Panel = (element, context) =>
  mountInspector(element, context.store.chips, context, { store: context.store });

/** A chip by itself, with no profile. */
export const mountChip: MountView<{ chips: ChipSummary; descriptions: ChipDescriptions }> = (
  parent,
  host,
) => {
  const choice = new ChipChoice(host.summary.chips, host.source);
  choice.descriptions.value = host.summary.descriptions;
  host.bind("_chip_id", choice.binding);
  const { root } = addRoot(parent, host.lifetime);
  mountInspector(root, choice, host, { tools: () => saveButton(host.source) });
};

function mountInspector(
  element: HTMLElement,
  choice: ChipChoice,
  host: Surroundings,
  { store, tools }: { store?: Store; tools?: () => unknown },
): void {
  const { lifetime } = host;
  const panel = addChild(element, "npl-platform");
  panel.dataset.npulens = "platform";
  choice.keepLoaded(lifetime);
  const [intrinsics, comparison] = [new IntrinsicTable(), new ChipComparison()];
  const pages: Record<string, (chip: Chip) => unknown> = {
    Diagram: diagramPage(choice, host, store),
    Hierarchy: hierarchy,
    Intrinsics: (chip) =>
      intrinsics.page(chip, choice.descriptions.value?.intrinsicTables[chip.intrinsicTable] ?? []),
    Compare: (chip) => comparison.page(choice, chip),
  };
  const page = signal("Diagram");
  remember(host, "platform", {
    page: [page, Object.keys(pages)],
    intrinsics: intrinsics.query,
    other: comparison.otherId,
    differences: comparison.hidesEqual,
  });
  const labels = Object.fromEntries(Object.keys(pages).map((name) => [name, name]));
  show(lifetime, panel, () => {
    const chip = choice.chip.value;
    const save = () => {
      const picture = panel.querySelector<SVGSVGElement>(".npl-diagram");
      const caption = panel.querySelector(".npl-caption b")?.textContent ?? "";
      if (picture) saveSvg(picture, caption, `${chip?.name}.svg`);
    };
    if (!choice.id.value) return noChip(choice, store?.summary.capture.isAscend ?? false);
    return html`<div class="npl-bar npl-platform-bar">
        ${chipPicker(choice)} ${buttonRow("Page", page, labels)}
        <span class="npl-fill"></span>
        <button class="npl-button" title="Download the diagram, for a slide" @click=${save}
          ?hidden=${!chip || page.value !== "Diagram"}>SVG</button>
        ${tools?.()}
      </div>
      ${chip ? pages[page.value](chip) : html`<p class="npl-empty">${choice.delay}</p>`}`;
  });
}

/** The roofline's point of the selected kernels, if they are all in one group. */
function soleGroup(store: Store, metrics: ReadonlySignal<Metrics | null>, lifetime: AbortSignal) {
  const isWanted = computed(() => store.selection.value !== null);
  const roofline = latestAnswer(lifetime, () =>
    isWanted.value ? store.source.ask("roofline", {}) : null,
  );
  return computed(() => {
    const [group] = metrics.value?.groups ?? [];
    const isSole = group && Math.abs(group.durNs - (metrics.value?.durNs ?? 0)) < 1;
    return isSole ? roofline.value?.points[group.row] : undefined;
  });
}

function diagramPage(choice: ChipChoice, host: Surroundings, store: Store | undefined) {
  const metrics = store ? followMetrics(store, host.lifetime) : signal(null);
  const group = store && soleGroup(store, metrics, host.lifetime);
  const chosen = signal<string[]>([]);
  const tile = new TileCheck();
  remember(host, "platform", {
    route: chosen,
    tile: tile.text,
    dtype: [tile.dtype, Object.keys(DTYPE_BITS)],
  });
  const clear = () => {
    chosen.value = [];
  };
  return (chip: Chip) => {
    // Another chip may lack a memory that was chosen.
    const ends = chosen.value.filter((end) => chip.memories.some(({ memory }) => memory === end));
    const choose = (memory: string) => {
      const isSecond = ends.length === 1;
      chosen.value = isSecond && ends[0] === memory ? [] : [...(isSecond ? ends : []), memory];
    };
    const scene = {
      chip,
      isGuess: choice.picked.value === null,
      metrics: metrics.value,
      basis: `${store && basisOf(store)}${chip.isRuledOut ? " on another chip" : ""}`,
      ends,
      tile: tile.fits(chip),
      choose,
    };
    const [point, ceilings] = [group?.value, choice.ceilings.value];
    const pipes = [point && headline(point, ceilings), store && busiestText(store, metrics.value)];
    const caption = ends.length ? describeRoute(chip, ends) : pipes.filter(Boolean).join(" ");
    return html`<div class="npl-diagram-page">
      <div class="npl-stage">
        <p class="npl-caption">
          <b role="status">${caption}</b>
          <button class="npl-link" ?hidden=${!ends.length} @click=${clear}>Clear</button>
          <span class="npl-muted npl-route-hint" ?hidden=${ends.length}>Click two memories for a route.</span>
        </p>
        ${diagram(scene)}
      </div>
      <div class="npl-side">
        ${ruledOutWarning(choice)}
        ${chip.warnings.map((warning) => html`<p class="npl-warning">${warning}</p>`)}
        ${
          store && point
            ? html`<section aria-label="Limit">
              <h4>Limit <span class="npl-tag">of ${plural(point.kernels, "kernel")} of this shape</span></h4>
              ${limitVerdict(point, ceilings, basisOf(store))}
            </section>`
            : nothing
        }
        ${store ? pipeList(store, metrics.value) : nothing}
        ${tile.section(chip)}
        ${
          choice.summary.evidence.length
            ? html`<section aria-label="Which chip"><h4>Which chip</h4>${evidenceList(choice)}</section>`
            : nothing
        }
      </div>
    </div>`;
  };
}
