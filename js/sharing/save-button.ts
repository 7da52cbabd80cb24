/** Downloads a view as a saved page. The kernel makes the page, and it arrives in pieces. */

import { signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { reportedBySource } from "../core/answer";
import type { PagePiece } from "../core/questions.generated";
import type { Source } from "../core/source";
import "./save-button.css";

const newState = () => ({
  isBusy: signal(false),
  isOpen: signal(false),
  /** What the last redacted download left out. */
  removed: signal(""),
});
const states = new WeakMap<Source, ReturnType<typeof newState>>();

/** For the right end of a view's top bar. A saved page shows nothing here. */
export function saveButton(source: Source) {
  if (!source.hasKernel) return nothing;
  const state = states.get(source) ?? newState();
  states.set(source, state);
  const { isBusy, isOpen, removed } = state;
  const save = async (redact: false | string[]) => {
    if (isBusy.value) return;
    [isOpen.value, isBusy.value, removed.value] = [Boolean(redact), true, ""];
    removed.value = (await download(source, redact).catch(reportedBySource)) ?? "";
    isBusy.value = false;
    if (removed.value) isOpen.value = true;
  };
  const saveRedacted = (event: SubmitEvent) => {
    event.preventDefault();
    const typed = String(new FormData(event.target as HTMLFormElement).get("words"));
    void save(typed.split(/[,;，；、]/).filter((word) => word.trim()));
  };
  const toggle = () => {
    isOpen.value = !isOpen.value;
  };
  const leave = ({ currentTarget, relatedTarget }: FocusEvent) => {
    if (!(currentTarget as Node).contains(relatedTarget as Node)) isOpen.value = false;
  };
  const closeOnEscape = ({ key }: KeyboardEvent) => {
    if (key === "Escape") isOpen.value = false;
  };
  return html`<span class="npl-save" @focusout=${leave} @keydown=${closeOnEscape}>
    <button class="npl-button" title="Download one page that works with no kernel or network"
      ?disabled=${isBusy.value} @click=${() => save(false)}>${isBusy.value ? "Saving…" : "Save"}</button>
    <button class="npl-button" aria-label="More download options" aria-expanded=${isOpen.value}
      @click=${toggle}>▾</button>
    <form class="npl-save-menu" tabindex="-1" ?hidden=${!isOpen.value} @submit=${saveRedacted}>
      <input type="text" name="words" aria-label="More words to remove" autocomplete="off"
        placeholder="More words to remove, with commas between" />
      <button class="npl-button">Download without directories, user and host names</button>
      <p role="status" ?hidden=${!removed.value}>${removed.value}</p>
    </form>
  </span>`;
}

/** Resolves to the report of what redaction removed. */
async function download(source: Source, redact: false | string[]): Promise<string> {
  const pieces: PagePiece[] = [];
  while (!pieces.at(-1)?.isLast) {
    pieces.push(await source.ask("page", { redact, piece: pieces.length }));
  }
  const file = new Blob(
    pieces.map((piece) => piece.data),
    { type: "text/html" },
  );
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: pieces[0].fileName }).click();
  URL.revokeObjectURL(href);
  return pieces[0].removed;
}
