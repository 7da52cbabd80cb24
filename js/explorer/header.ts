/** What this profile is, and anything the user must be told. */

import { html, nothing } from "lit-html";
import type { Part } from "../core/feature";
import { addChild, show } from "../core/lifetime";
import type { Panel, PanelContext } from "../core/panel";
import { prose } from "../core/prose";
import type { Source } from "../core/source";
import type { Store } from "../core/store";
import { saveButton } from "../sharing/save-button";

export const SYNTHETIC = html`<span class="npl-tag npl-warning" title="Times are modelled, not measured"
  >Synthetic<span class="npl-if-roomy">: times are modelled, not measured</span></span>`;

interface HeaderParts {
  /** Between the profile's name and the Save button. */
  middle: Part;
  below: Part;
}

/** Puts the header above a panel. */
export function titled(panel: Panel, parts?: HeaderParts): Panel {
  return (root, context) => {
    const { store, lifetime } = context;
    const { name, isSynthetic } = store.summary.capture;
    const title = [name, ...settings(store)].join("\n");
    const middle = parts?.middle(context);
    show(
      lifetime,
      addChild(root, "npl-bar npl-header"),
      () => html`
        <b class="npl-clip npl-capture-name" title=${title}>${name}</b>
        ${isSynthetic ? SYNTHETIC : nothing}
        ${middle?.() ?? html`<span class="npl-fill"></span>`}
        ${saveButton(store.source)}`,
    );
    if (parts) show(lifetime, addChild(root, "npl-header-lines"), parts.below(context));
    show(lifetime, addChild(root, "npl-notices"), () => notices(store));
    panel(root, context);
  };
}

/** What all features put in one place of the header. */
function fromFeatures(context: PanelContext, place: "start" | "end" | "below") {
  const templates = context.features.map(({ header }) => header?.[place]?.(context));
  return () => templates.map((template) => template?.());
}

export const timelineHeader: HeaderParts = {
  middle(context) {
    const { rank } = context.store.summary.capture;
    const [start, end] = [fromFeatures(context, "start"), fromFeatures(context, "end")];
    return () => html`
      ${rank === null ? nothing : html`<span class="npl-tag">rank ${rank}</span>`}
      ${settings(context.store).map((text) => html`<span class="npl-tag npl-setting">${text}</span>`)}
      ${start()}
      <span class="npl-fill"></span>
      ${end()}`;
  },
  below: (context) => fromFeatures(context, "below"),
};

function settings({ summary }: Store): string[] {
  const { level, cannVersion } = summary.capture;
  return [level, cannVersion && `CANN ${cannVersion}`].flatMap((text) => text || []);
}

export function notices({ summary, source }: { summary: { warnings: string[] }; source: Source }) {
  const trouble = source.trouble.value;
  return [...summary.warnings, ...(trouble ? [trouble] : [])].map(
    (text) => html`<p class="npl-warning" role="alert">${prose(text)}</p>`,
  );
}
