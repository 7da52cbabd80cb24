/** The building blocks of the details panel. */

import { html, nothing } from "lit-html";

export type Fact = [label: string, value: unknown];

export function columns(title: string, ...contents: unknown[][]) {
  const filled = contents.filter((sections) => sections.some((section) => section !== nothing));
  return html`<div class="npl-details" data-npulens="details">
    <h4 class="npl-details-title">${title}</h4>
    <div class="npl-details-columns">${filled.map((sections) => html`<div>${sections}</div>`)}</div>
  </div>`;
}

export function facts(title: string, rows: Fact[]) {
  const known = rows.filter(([, value]) => value !== null);
  if (!known.length) return nothing;
  return html`<section>
    <h4>${title}</h4>
    <div class="npl-facts">${known.map(([label, value]) => html`<span class="npl-muted">${label}</span><span>${value}</span>`)}</div>
  </section>`;
}
