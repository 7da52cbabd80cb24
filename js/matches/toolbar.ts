/** Filters, and stepping through occurrences. */

import { html } from "lit-html";
import { formatCount, formatDuration } from "../core/format";
import { hull } from "../core/span";
import type { Store } from "../core/store";

export function stepThroughMatches(store: Store, steps: -1 | 1): void {
  const listed = store.matches.listed.value;
  if (!listed.length) return;
  const selection = store.selection.value;
  const position = listed.findIndex(
    (match) => selection?.kind === "match" && match.index === selection.index,
  );
  const from = position < 0 && steps < 0 ? 0 : position;
  store.goToMatch(listed[(from + steps + listed.length) % listed.length].index);
}

export function toolbar(store: Store, position: number) {
  const { matches } = store;
  const { text, span } = matches.filter.value;
  const count = matches.listed.value.length;
  const focus = position < 0 ? null : store.focus.value;
  const showKernels = () => {
    if (!focus) return;
    store.fit(hull([...focus.selected, ...focus.launched]));
    store.reveal.value = { ...focus.launched[0] };
  };
  return html`
    <input
      type="search"
      class="npl-fill"
      aria-label="Filter matches"
      placeholder="Filter by API, op or file"
      .value=${text}
      @input=${(event: Event) => matches.refine({ text: (event.target as HTMLInputElement).value })}
    />
    <button
      class="npl-button"
      aria-pressed=${span !== null}
      title=${span ? "List matches at any time" : "List only matches in the timeline's present window"}
      @click=${() => matches.refine({ span: span ? null : store.window.value })}
    >
      ${span ? `${formatDuration(span.startNs)} to ${formatDuration(span.endNs)} ✕` : "In this window"}
    </button>
    <button
      class="npl-button"
      title="Widen the window to the kernels that the chosen match launched"
      ?hidden=${Number.isNaN(matches.at(0).deviceNs)}
      ?disabled=${!focus?.launched.length}
      @click=${showKernels}
    >Show kernels</button>
    <span class="npl-match-line">
      <button class="npl-button" aria-label="Previous match" ?disabled=${!count}
        @click=${() => stepThroughMatches(store, -1)}>‹</button>
      <span class="npl-match-position" role="status"
        >${position < 0 ? "–" : formatCount(position + 1)} / ${formatCount(count)}</span>
      <button class="npl-button" aria-label="Next match" ?disabled=${!count}
        @click=${() => stepThroughMatches(store, 1)}>›</button>
    </span>
  `;
}
