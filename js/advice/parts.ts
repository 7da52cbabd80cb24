/** Pieces of an explanation that the match panel and the Advice tab share. */

import { html, nothing } from "lit-html";
import { plainProse } from "../core/prose";

export function snippet(code: string | null) {
  return code ? html`<div class="npl-snippet npl-code">${code}</div>` : nothing;
}

export function fitTag(fit: string | null, label = fit, reason: string | null = null) {
  if (!fit) return nothing;
  return html`<span class="npl-tag npl-fit" data-fit=${fit} title=${reason ? plainProse(reason) : nothing}
    >${label === "unknown" ? "fit unknown" : label}</span>`;
}
