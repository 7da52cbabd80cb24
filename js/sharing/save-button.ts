/** Downloads a view as a saved page. The kernel makes the page, and it arrives in pieces. */

import { type Signal, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { reportedBySource } from "../core/answer";
import type { PagePiece } from "../core/questions.generated";
import type { Source } from "../core/source";
import "./save-button.css";

const states = new WeakMap<Source, { isBusy: Signal<boolean>; isOpen: Signal<boolean> }>();

/** For the right end of a view's top bar. A saved page shows nothing here. */
export function saveButton(source: Source) {
  if (!source.hasKernel) return nothing;
  const state = states.get(source) ?? { isBusy: signal(false), isOpen: signal(false) };
  states.set(source, state);
  const { isBusy, isOpen } = state;
  const save = (redact: boolean) => async () => {
    [isOpen.value, isBusy.value] = [false, true];
    await download(source, redact).catch(reportedBySource);
    isBusy.value = false;
  };
  const toggle = () => {
    isOpen.value = !isOpen.value;
  };
  const leave = ({ currentTarget, relatedTarget }: FocusEvent) => {
    if (!(currentTarget as Node).contains(relatedTarget as Node)) isOpen.value = false;
  };
  return html`<span class="npl-save" @focusout=${leave}>
    <button class="npl-button" title="Download one page that works with no kernel or network"
      ?disabled=${isBusy.value} @click=${save(false)}>${isBusy.value ? "Saving…" : "Save"}</button>
    <button class="npl-button" aria-label="More download options" aria-expanded=${isOpen.value}
      ?disabled=${isBusy.value} @click=${toggle}>▾</button>
    <button class="npl-button npl-save-menu" ?hidden=${!isOpen.value} @click=${save(true)}
      @mousedown=${(event: Event) => event.preventDefault()}
      >Download without directories, user and host names</button>
  </span>`;
}

async function download(source: Source, redact: boolean): Promise<void> {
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
}
