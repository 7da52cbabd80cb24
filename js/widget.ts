/** The entry for notebooks: the only code that knows a widget's model. */

import type { AnyModel, RenderProps } from "@anywidget/types";
import { untracked } from "@preact/signals-core";
import { restoreHearing } from "./core/hearing";
import type { Binding } from "./core/host";
import { KernelSource } from "./core/kernel-source";
import { watch } from "./core/lifetime";
import { decode } from "./core/wire";
import { FEATURES } from "./features";
import { VIEWS } from "./views";

export function render({ model, el, signal }: RenderProps): void {
  // Only Jupyter has the fault, and the members that mend it.
  restoreHearing(model).catch(() => {});
  el.classList.add("npl-widget");
  VIEWS[model.get("_kind")](el, {
    summary: decode(model.get("_summary")),
    source: new KernelSource(model, signal),
    bind: (trait, binding) => bindTrait(model, trait, binding, signal),
    features: FEATURES,
    lifetime: signal,
  });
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
