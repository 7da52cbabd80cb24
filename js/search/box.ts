/** The search box, with its count and its next and previous buttons. */

import { computed, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { formatCount, listName } from "../core/format";
import type { Search } from "../core/search";

export function searchBox(search: Search): () => unknown {
  // For an empty box. A query, which may come from a link or another view, says it itself.
  const wantsRegex = signal(false);
  const isRegex = computed(() => {
    const query = search.query.value;
    return query && "text" in query ? query.kind === "regex" : wantsRegex.value;
  });
  const start = (text: string, asRegex = isRegex.value) => {
    wantsRegex.value = asRegex;
    search.start(text ? { kind: asRegex ? "regex" : "text", text } : null);
  };
  const onKey = (event: KeyboardEvent) => {
    if (event.key === "Enter") search.step(event.shiftKey ? -1 : 1);
  };

  return () => {
    const query = search.query.value;
    const text = query && "text" in query ? query.text : "";
    const toggleRegex = () => start(text, !isRegex.value);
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
