/** The Layers panel: a step's time by part, a typical layer, the unusual ones, and the rest. */

import { computed, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { latestAnswer, whileWaiting } from "../core/answer";
import { choice } from "../core/controls";
import { formatDuration, plural } from "../core/format";
import { groupBy } from "../core/group-by";
import { mirror } from "../core/host";
import { addChild, show, watch } from "../core/lifetime";
import { remember } from "../core/options";
import type { Panel } from "../core/panel";
import { pickedStep, stepPicker } from "../core/scope";
import type { Store } from "../core/store";
import { differences, goToLayer, layerBars } from "./differences";
import { mountOutside, mountTypical } from "./lists";
import { type Peaks, timeByPart, utilisation } from "./overview";
import type { Layers, Phase } from "./questions.generated";

const PHASES = ["forward", "recomputed", "backward"];
const NOTABLE_GAPS = 0.1;
const FOUND_BY: Record<string, string> = {
  frames: "the layers' names",
  attention: "attention blocks",
  period: "a repeating sequence",
};

const capitalised = (names: string[]) =>
  Object.fromEntries(names.map((name) => [name, name[0].toUpperCase() + name.slice(1)]));

/** As `step_kinds` orders them: that with the most steps first. */
function stepKinds({ summary }: Store): string[] {
  const kinds = summary.steps.flatMap(({ kind }) => kind ?? []).sort();
  return [...groupBy(kinds, (kind) => kind)]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([kind]) => kind);
}

export const mountLayers: Panel = (element, context) => {
  const { store, bind, lifetime } = context;
  const kinds = stepKinds(store);
  const kind = signal(kinds[0] ?? "");
  const wantedPhase = signal(PHASES[0]);
  remember(context, "layers", {
    kind: [kind, kinds.length ? kinds : [""]],
    phase: [wantedPhase, PHASES],
  });
  const step = computed(() => pickedStep(store));
  const answer = latestAnswer(lifetime, () =>
    store.source.ask("layers", {
      step: step.value,
      kind: (step.value === null && kind.value) || null,
    }),
  );
  const phase = computed(() => {
    const phases = answer.value?.phases ?? [];
    return phases.find((each) => each.phase === wantedPhase.value) ?? phases.at(0);
  });
  const overrides = signal<Record<string, number>>({});
  bind("ceilings", mirror(overrides));
  store.chips.keepLoaded(lifetime);

  const subject = ({ stepCount }: Layers) => {
    if (step.value !== null) return `step ${step.value}`;
    if (!stepCount) return "the capture";
    return ["the", stepCount > 1 && "mean", kind.value, "step"].filter(Boolean).join(" ");
  };

  const panel = addChild(element, "npl-stack npl-layers");
  show(lifetime, addChild(panel, "npl-bar"), () => {
    const phases = answer.value?.phases.map((each) => each.phase) ?? [];
    return html`${element.role === "tabpanel" ? nothing : stepPicker(store)}
      ${kinds.length > 1 && step.value === null ? choice("Kind of step", kind, capitalised(kinds)) : nothing}
      ${phases.length > 1 ? choice("Phase", wantedPhase, capitalised(phases)) : nothing}
      <span class="npl-fill npl-clip npl-muted">${answer.value && phase.value ? basis(answer.value, phase.value) : ""}</span>`;
  });
  show(lifetime, addChild(panel, ""), () => {
    const layers = answer.value;
    if (!layers) return html`<p class="npl-empty">${whileWaiting(store.source)}</p>`;
    return html`<div class="npl-layer-overview">
      ${layers.reason ? html`<p class="npl-muted">${layers.reason}</p>` : timeByPart(layers, subject(layers))}
      ${utilisation(layers, phase.value, peaksOf(store, overrides.value))}
    </div>`;
  });

  const body = addChild(panel, "npl-layer-body");
  watch(lifetime, () => {
    body.hidden = !phase.value;
  });
  const section = (name: string, heading: (layers: Layers, phase: Phase) => unknown) => {
    const own = addChild(body, `npl-stack npl-layer-${name}`);
    own.dataset.npulens = `${name}-layers`;
    show(lifetime, addChild(own, "npl-layer-heading"), () =>
      answer.value && phase.value ? heading(answer.value, phase.value) : nothing,
    );
    return own;
  };
  const typical = section("typical", (layers, own) => typicalHeading(store, layers, own));
  mountTypical(addChild(typical, "npl-rows"), context, phase);
  const differing = section(
    "differing",
    () => html`<b>Layers that differ</b><span class="npl-muted">by each one's median run</span>`,
  );
  show(lifetime, addChild(differing, ""), () => phase.value && layerBars(store, phase.value));
  show(
    lifetime,
    addChild(differing, "npl-rows"),
    () => phase.value && differences(store, phase.value),
  );
  const outside = section("outside", (layers) => {
    const [shown, all] = [layers.outside.slice.length, layers.outsideCount];
    return html`<b>Outside the layers</b>
      <span class="npl-clip npl-muted">in ${subject(layers)}${shown < all ? `, the top ${shown} of ${all}` : ""}</span>`;
  });
  mountOutside(addChild(outside, "npl-rows"), context, answer);
};

function peaksOf({ chips }: Store, overrides: Record<string, number>): Peaks {
  const chip = chips.chip.value;
  return {
    chipName: chip?.id,
    whyNone: chips.id.value
      ? chips.delay
      : "Unknown: the chip is not known. Pass chip= to name it.",
    tflops: new Map([...(chip?.ceilings ?? []), ...Object.entries(overrides)]),
  };
}

function basis({ deviceCount }: Layers, { runCount, foundBy }: Phase): string {
  const where = deviceCount > 1 ? ` on ${deviceCount} devices` : "";
  return `${plural(runCount, "layer run")}${where}, found from ${FOUND_BY[foundBy]}`;
}

function typicalHeading(store: Store, { isOnDevice }: Layers, phase: Phase) {
  const { layers, typicalRow: row, kernels } = phase;
  const count = plural(kernels.slice.length, isOnDevice ? "kernel" : "op");
  const gapsNs = layers.durNs[row] - layers.workNs[row];
  const gaps =
    gapsNs > NOTABLE_GAPS * layers.durNs[row] ? ` + ${formatDuration(gapsNs)} of gaps` : "";
  return html`<button class="npl-link" title="Show it in the timeline" @click=${() => goToLayer(store, phase, row)}
      ><b>Typical: layer ${layers.layer[row]}</b></button>
    <span class="npl-muted">${count}, ${formatDuration(layers.workNs[row])}${gaps}</span>`;
}
