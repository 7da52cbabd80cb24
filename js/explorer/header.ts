/** What this profile is, and anything the user must be told. */

import { html, nothing } from "lit-html";
import { breakdownStrip } from "../advice/breakdown";
import { addChild, show } from "../core/lifetime";
import type { Panel } from "../core/panel";
import type { Source } from "../core/source";
import type { Store } from "../core/store";
import { headerChip } from "../platform/picker";
import { saveButton } from "../sharing/save-button";

export const SYNTHETIC = html`<span class="npl-tag npl-warning" title="Times are modelled, not measured"
  >Synthetic<span class="npl-if-roomy">: times are modelled, not measured</span></span>`;

/** Puts the header above a panel. `extras` go between the profile's name and the Save button. */
export function titled(panel: Panel, extras?: (store: Store) => unknown): Panel {
  return (root, context) => {
    const { store, lifetime } = context;
    const { name, isSynthetic } = store.summary.capture;
    const title = [name, ...settings(store)].join("\n");
    show(
      lifetime,
      addChild(root, "npl-bar npl-header"),
      () => html`
        <b class="npl-clip npl-capture-name" title=${title}>${name}</b>
        ${isSynthetic ? SYNTHETIC : nothing}
        ${extras?.(store) ?? html`<span class="npl-fill"></span>`}
        ${saveButton(store.source)}`,
    );
    show(lifetime, addChild(root, "npl-notices"), () => notices(store));
    panel(root, context);
  };
}

/** What the timeline's header adds. */
export function captureFacts(store: Store) {
  const { rank } = store.summary.capture;
  return html`
    ${rank === null ? nothing : html`<span class="npl-tag">rank ${rank}</span>`}
    ${settings(store).map((text) => html`<span class="npl-tag npl-setting">${text}</span>`)}
    ${headerChip(store)}
    <span class="npl-fill"></span>
    ${breakdownStrip(store)}`;
}

function settings({ summary }: Store): string[] {
  const { level, cannVersion } = summary.capture;
  return [level, cannVersion && `CANN ${cannVersion}`].flatMap((text) => text || []);
}

export function notices({ summary, source }: { summary: { warnings: string[] }; source: Source }) {
  const trouble = source.trouble.value;
  return [...summary.warnings, ...(trouble ? [trouble] : [])].map(
    (text) => html`<p class="npl-warning" role="alert">${text}</p>`,
  );
}
