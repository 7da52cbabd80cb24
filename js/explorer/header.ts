/** What this profile is, and anything the user must be told. */

import { html, nothing } from "lit-html";
import { breakdownStrip } from "../advice/breakdown";
import { addChild, show } from "../core/lifetime";
import type { Panel } from "../core/panel";
import type { Source } from "../core/source";
import type { Store } from "../core/store";
import { headerChip } from "../platform/picker";
import { saveButton } from "../sharing/save-button";

export const SYNTHETIC = html`<span class="npl-tag npl-warning">Synthetic: times are modelled, not measured</span>`;

export function header(store: Store) {
  const { name, rank, level, cannVersion, isSynthetic } = store.summary.capture;
  const facts = [
    rank === null ? null : `rank ${rank}`,
    level,
    cannVersion && `CANN ${cannVersion}`,
  ];
  return html`
    <b class="npl-clip npl-capture-name" title=${name}>${name}</b>
    ${facts.map((fact) => (fact ? html`<span class="npl-tag">${fact}</span>` : nothing))}
    ${headerChip(store)}
    ${isSynthetic ? SYNTHETIC : nothing}
    <span class="npl-fill"></span>
    ${breakdownStrip(store)}
    ${saveButton(store.source)}
  `;
}

/** For a panel that is shown alone, under a header of its own. */
export function titled(panel: Panel): Panel {
  return (root, context) => {
    const { store, lifetime } = context;
    const { name, isSynthetic } = store.summary.capture;
    show(
      lifetime,
      addChild(root, "npl-bar npl-header"),
      () => html`
      <b class="npl-clip" title=${name}>${name}</b>
      ${isSynthetic ? SYNTHETIC : nothing}
      <span class="npl-fill"></span>
      ${saveButton(store.source)}`,
    );
    show(lifetime, addChild(root, "npl-notices"), () => notices(store));
    panel(root, context);
  };
}

export function notices({ summary, source }: { summary: { warnings: string[] }; source: Source }) {
  const trouble = source.trouble.value;
  return [...summary.warnings, ...(trouble ? [trouble] : [])].map(
    (text) => html`<p class="npl-warning" role="alert">${text}</p>`,
  );
}
