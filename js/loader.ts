/**
 * A widget's `_esm`. The real code is in a model that all widgets of a kernel share.
 *
 * It is fetched when a view is rendered, and evaluated once per page.
 */

import type { RenderProps } from "@anywidget/types";

type Bundle = Promise<{ render(props: RenderProps): Promise<void> }>;

const page = globalThis as { npulensBundles?: Map<string, Bundle> };

function evaluate(code: DataView<ArrayBuffer>): Bundle {
  const url = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
  return import(url).finally(() => URL.revokeObjectURL(url));
}

async function render(props: RenderProps): Promise<void> {
  const code = await props.host.getModel(props.model.get("_bundle"));
  page.npulensBundles ??= new Map();
  const bundle = page.npulensBundles.get(code.get("digest")) ?? evaluate(code.get("data"));
  page.npulensBundles.set(code.get("digest"), bundle);
  const widget = await bundle;
  if (!props.signal.aborted) await widget.render(props);
}

export default { render };
