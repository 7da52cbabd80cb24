/** The search box, with its count and its next and previous buttons. */

import { signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { formatCount, listName } from "../core/format";
import type { Search } from "../core/search";

export function searchBox(search: Search): () => unknown {
  const isRegex = signal(search.query.peek()?.kind === "regex");
  const start = (text: string) =>
    search.start(text ? { kind: isRegex.value ? "regex" : "text", text } : null);
  const onKey = (event: KeyboardEvent) => {
    if (event.key === "Enter") search.step(event.shiftKey ? -1 : 1);
  };

  return () => {
    const query = search.query.value;
    const text = query && "text" in query ? query.text : "";
    const toggleRegex = () => {
      isRegex.value = !isRegex.value;
      start(text);
    };
    const label = query?.kind === "group" ? listName(query.label) : "Highlighted from Python";
    const field =
      query && !("text" in query)
        ? html`<button class="npl-button npl-chip" aria-pressed="true" title="Stop highlighting"
            @click=${() => search.start(null)}><span class="npl-clip">${label}</span>✕</button>`
        : html`<input type="search" class="npl-search" aria-label="Search slices" placeholder="Search  /"
              .value=${text} @keydown=${onKey}
              @input=${(event: Event) => start((event.target as HTMLInputElement).value)} />
            <button class="npl-button npl-code" aria-label="Regular expression" title="Regular expression"
              aria-pressed=${isRegex.value} @click=${toggleRegex}>.*</button>`;
    return html`${field}${query ? stepper(search) : nothing}`;
  };
}

function stepper(search: Search) {
  const result = search.result.value;
  const position = result?.position === undefined ? "" : `${formatCount(result.position + 1)} / `;
  const found = result && `${position}${formatCount(result.count)}${position ? "" : " found"}`;
  return html`
    <button class="npl-button" aria-label="Previous hit" ?disabled=${!result?.count}
      @click=${() => search.step(-1)}>‹</button>
    <button class="npl-button" aria-label="Next hit" ?disabled=${!result?.count}
      @click=${() => search.step(1)}>›</button>
    <span class="npl-clip npl-hits" role="status" title=${result?.error ?? nothing}
      >${result?.error ?? found ?? "…"}</span>`;
}
