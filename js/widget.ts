/** The entry for notebooks. `views/core/models.py` describes the models that it reads. */

import type { AnyModel, RenderProps } from "@anywidget/types";
import { untracked } from "@preact/signals-core";
import type { Binding } from "./core/host";
import { KernelSource } from "./core/kernel-source";
import { watch } from "./core/lifetime";
import { decode } from "./core/wire";
import { FEATURES } from "./features";
import { VIEWS } from "./views";

/** References to models. */
interface Wiring {
  summary: string;
  /** By the trait that each holds. */
  states: Record<string, string>;
}

export async function render({ model, el, host, signal }: RenderProps): Promise<void> {
  el.classList.add("npl-widget");
  const own: AnyModel = await host.getModel(model.get("_state"));
  let mounted = new AbortController();

  async function mount(): Promise<void> {
    mounted.abort();
    mounted = new AbortController();
    const lifetime = AbortSignal.any([signal, mounted.signal]);
    const wiring: Wiring = own.get("wiring");
    const references = [wiring.summary, ...Object.values(wiring.states)];
    const [summary, ...holders] = await Promise.all(references.map((each) => host.getModel(each)));
    if (lifetime.aborted) return;
    const states = new Map(Object.keys(wiring.states).map((trait, at) => [trait, holders[at]]));
    VIEWS[model.get("_kind")](el, {
      summary: decode(summary.get("data")),
      source: new KernelSource(own, lifetime),
      bind(trait, binding) {
        const state = states.get(trait);
        if (!state) throw new Error(`The view's Python class has no trait named ${trait}.`);
        bindTrait(state, trait, binding, lifetime);
      },
      features: FEATURES,
      lifetime,
    });
  }

  // Linking a view that is on screen gives it other models.
  own.on("change:wiring", mount);
  await mount();
}

function bindTrait<T>(model: AnyModel, trait: string, state: Binding<T>, lifetime: AbortSignal) {
  const differs = () => JSON.stringify(state.read()) !== JSON.stringify(model.get(trait));
  const pull = () => untracked(() => differs() && state.write(model.get(trait)));
  pull();
  model.on(`change:${trait}`, pull);
  lifetime.addEventListener("abort", () => model.off(`change:${trait}`, pull));
  watch(lifetime, () => {
    if (!differs()) return;
    model.set(trait, state.read());
    model.save_changes();
  });
}
