/** The toolbar above the graph, the buttons on it, and the status line below it. */

import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { formatCount, formatShare, plural } from "../core/format";
import { saveButton } from "../sharing/save-button";
import { coloring } from "./colors";
import type { Side } from "./data";
import type { GraphState } from "./state";

const typed = (event: Event) => (event.target as HTMLInputElement).value;

export function toolbar(state: GraphState) {
  const { summary, colorBy } = state;
  const { step, side } = state.choice.value;
  const isChanged = state.stage.value?.isChanged;
  const sideButton = (wanted: Side, label: string) => html`
    <button class="npl-button" aria-pressed=${side === wanted}
      ?disabled=${wanted === "after" && !isChanged}
      title=${wanted === "after" && !isChanged ? "This pass leaves the graph as it is" : nothing}
      @click=${() => state.goTo(step, wanted)}>${label}</button>`;
  const choosePass = (event: Event) =>
    state.goTo(typed(event) ? Number(typed(event)) : null, "before");
  return html`
    <select aria-label="Pass" ?hidden=${!summary.passes.length} @change=${choosePass}>
      <option value="" .selected=${live(step === null)}>No pass</option>
      ${summary.passes.map((title, index) => html`<option value=${index} .selected=${live(step === index)}>${title}</option>`)}
    </select>
    <span class="npl-choice" ?hidden=${step === null}>${sideButton("before", "Before")}${sideButton("after", "After")}</span>
    ${search(state)}
    <select aria-label="Colour" ?hidden=${!summary.matchedShare}
      @change=${(event: Event) => (colorBy.value = typed(event) as "engine" | "time")}>
      <option value="engine" ?selected=${colorBy.value === "engine"}>By engine</option>
      <option value="time" ?selected=${colorBy.value === "time"}>By time</option>
    </select>
    ${saveButton(state.source)}`;
}

function search(state: GraphState) {
  const hits = state.hits.value;
  const position = hits.indexOf(state.choice.value.nodes[0]);
  const stepBy = (steps: -1 | 1) => {
    const from = position < 0 && steps < 0 ? 0 : position;
    if (hits.length) state.reveal([hits[(from + steps + hits.length) % hits.length]]);
  };
  const count =
    position < 0
      ? `${formatCount(hits.length)} found`
      : `${formatCount(position + 1)} / ${formatCount(hits.length)}`;
  return html`
    <input type="search" class="npl-fill" aria-label="Find a node" placeholder="Find by name, original name or op type"
      .value=${state.query.value}
      @input=${(event: Event) => (state.query.value = typed(event))}
      @keydown=${(event: KeyboardEvent) => event.key === "Enter" && stepBy(event.shiftKey ? -1 : 1)} />
    <span class="npl-graph-hits" ?hidden=${!state.query.value.trim()}>
      <button class="npl-button" aria-label="Previous node" ?disabled=${!hits.length} @click=${() => stepBy(-1)}>‹</button>
      <span role="status">${count}</span>
      <button class="npl-button" aria-label="Next node" ?disabled=${!hits.length} @click=${() => stepBy(1)}>›</button>
    </span>`;
}

export function foldingButtons(state: GraphState) {
  return html`
    <button class="npl-button" aria-pressed=${state.showsConstants.value} title="Show or hide constant nodes"
      ?hidden=${!state.scene.value.nodes.isConstant.includes(1)} @click=${() => state.toggleConstants()}>Constants</button>
    <button class="npl-button" ?hidden=${!state.drawn.value?.folded.frames.length}
      @click=${() => state.foldAll()}>Fold all</button>`;
}

export function statusLine(state: GraphState) {
  const { name, format, hasProfile, matchedShare, isSynthetic } = state.summary;
  const { nodes } = state.scene.value;
  const drawn = state.drawn.value;
  const hidden = state.showsConstants.value ? 0 : nodes.isConstant.filter(Boolean).length;
  const size =
    plural(nodes.detail.length, "node") + (hidden ? ` (${plural(hidden, "constant")} hidden)` : "");
  const matched =
    matchedShare === null
      ? "The profile has no kernels"
      : `${formatShare(matchedShare)} of kernel time matched`;
  return html`
    <span class="npl-fill npl-clip" title=${name}>${[size, format, name].filter(Boolean).join(" · ")}</span>
    <span class="npl-tag ${matchedShare ? "" : "npl-warning"}" ?hidden=${!hasProfile}
      title="Kernels join nodes by name. Those of a graph-mode run match its Build dump.">${matched}</span>
    <span class="npl-tag npl-warning" ?hidden=${!isSynthetic}>Times are modelled</span>
    <span class="npl-graph-legend">${drawn ? coloring(state, drawn).legend : nothing}</span>`;
}
