/** A bar of tabs above the panel of the chosen one. */

import { type Signal, untracked } from "@preact/signals-core";
import { html } from "lit-html";
import { addChild, show, watch } from "./lifetime";

export interface Tab<Context> {
  id: string;
  label(context: Context): string;
  mount(element: HTMLElement, context: Context): void;
  /** For a diagram that needs more height than a table. */
  tall?: boolean;
}

/** Each tab is mounted when it is first opened. */
export function mountTabs<Context extends { lifetime: AbortSignal }>(
  root: HTMLElement,
  chosen: Signal<string>,
  tabs: Tab<Context>[],
  context: Context,
): void {
  const { lifetime } = context;
  const bar = addChild(root, "npl-tabs");
  bar.role = "tablist";
  show(lifetime, bar, () =>
    tabs.map(({ id, label }) => {
      const open = () => {
        chosen.value = id;
      };
      return html`<button role="tab" aria-selected=${chosen.value === id} @click=${open}
        >${label(context)}</button>`;
    }),
  );
  const body = addChild(root, "npl-tab-body");
  for (const tab of tabs) {
    const element = addChild(body, "npl-tab");
    element.role = "tabpanel";
    let isMounted = false;
    watch(lifetime, () => {
      element.hidden = chosen.value !== tab.id;
      if (!element.hidden) body.classList.toggle("npl-tall", tab.tall === true);
      if (element.hidden || isMounted) return;
      isMounted = true;
      untracked(() => tab.mount(element, context));
    });
  }
}
