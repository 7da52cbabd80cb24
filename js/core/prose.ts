/** Sentences in which a pair of backticks marks code. Both parts stay text. */

import { html } from "lit-html";

const CODE = /`([^`]+)`/;

export function prose(text: string) {
  return text
    .split(CODE)
    .map((part, index) => (index % 2 ? html`<code class="npl-code">${part}</code>` : part));
}

/** For a tooltip, which has no styles. */
export function plainProse(text: string): string {
  return text.split(CODE).join("");
}
