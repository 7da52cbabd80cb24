/** The entry for saved pages and exported notebooks. `sharing/page.py` writes what it reads. */

import { addChild } from "./core/lifetime";
import { FEATURES } from "./features";
import { Address } from "./sharing/address";
import { mountFigure } from "./sharing/figure";
import { fieldOf } from "./sharing/fragment";
import { type Manifest, SavedView } from "./sharing/saved-view";
import { VIEWS } from "./views";
import "./sharing/page.css";
import "./sharing/notebook.css";

const manifests: Manifest[] = JSON.parse(
  document.getElementById("npulens-views")?.textContent ?? "[]",
);
const lifetime = new AbortController().signal;
const fields = manifests.flatMap(({ follows }) =>
  Object.entries(follows).map(([trait, view]) => [fieldOf(view, trait), view] as const),
);
const address = new Address(new Map(fields), lifetime);

async function open(element: HTMLElement): Promise<void> {
  const number = Number(element.dataset.savedView);
  const { kind, notes, follows } = manifests[number];
  const view = new SavedView(manifests[number]);
  element.replaceChildren();
  for (const note of notes) {
    Object.assign(addChild(element, "npl-page-note"), { role: "note", textContent: note });
  }
  const mount = kind === "figure" ? mountFigure : VIEWS[kind];
  if (!mount) return;
  const [summary, traits] = await Promise.all([view.part<never>("summary"), view.traits()]);
  mount(element, {
    summary,
    source: view,
    bind: (trait, binding) =>
      address.bind(fieldOf(follows[trait] ?? number, trait), traits[trait], binding),
    features: FEATURES,
    lifetime,
  });
}

for (const element of document.querySelectorAll<HTMLElement>("[data-saved-view]")) {
  void open(element);
}

// Views grow as their data is unpacked, so a link's view is held in place until the reader acts.
const growth = new ResizeObserver(() => address.scrollToView());
growth.observe(document.body);
for (const type of ["wheel", "pointerdown", "keydown"]) {
  addEventListener(type, () => growth.disconnect(), { capture: true, passive: true });
}
