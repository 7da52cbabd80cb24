/**
 * A widget's `_esm`. It only fetches the real code from a trait when a view is rendered.
 *
 * So the code is evaluated once per page and not once per widget, and outside the two seconds that
 * anywidget gives a widget to start.
 */

import type { Render, RenderProps } from "@anywidget/types";

type Bundle = Promise<{ render: Render }>;

const page = globalThis as { npulensBundles?: Map<string, Bundle> };

function evaluate(code: DataView<ArrayBuffer>): Bundle {
  const url = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
  return import(url).finally(() => URL.revokeObjectURL(url));
}

async function render(props: RenderProps): Promise<void> {
  page.npulensBundles ??= new Map();
  const digest = props.model.get("_bundle_digest");
  const bundle = page.npulensBundles.get(digest) ?? evaluate(props.model.get("_bundle"));
  page.npulensBundles.set(digest, bundle);
  const widget = await bundle;
  if (!props.signal.aborted) widget.render(props);
}

export default { render };
