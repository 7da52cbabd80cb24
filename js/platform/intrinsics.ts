/** The searchable table of a chip file's intrinsics. */

import { signal } from "@preact/signals-core";
import { html } from "lit-html";
import type { Chip, Intrinsic } from "../core/chip";
import { textField } from "../core/controls";
import { formatCount } from "../core/format";

export class IntrinsicTable {
  readonly query = signal("");

  page(chip: Chip, intrinsics: Intrinsic[]) {
    if (!intrinsics.length) return html`<p class="npl-empty">${whyNone(chip)}</p>`;
    const words = this.query.value.toLowerCase().split(/\s+/);
    const found = intrinsics.filter(({ name, core, category, variants }) => {
      const text = [`intrinsic_${name}`, core, category, ...variants].join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    return html`<div class="npl-bar">
        ${textField("Search by name, category or dtype", this.query)}
        <span class="npl-muted">${formatCount(found.length)} of ${formatCount(intrinsics.length)} in ${chip.file},
          which may not list all that the chip runs</span>
      </div>
      <div class="npl-head npl-intrinsics"><div class="npl-row">
        <span>Name</span><span>Core</span><span title="Inferred from the name">Category</span><span>Variants</span>
      </div></div>
      <div class="npl-rows npl-intrinsics">
        ${found.length ? found.map(row) : html`<p class="npl-empty">No intrinsic has all those words.</p>`}
      </div>`;
  }
}

function whyNone({ file, name }: Chip): string {
  if (file) return `${file} lists no intrinsics.`;
  return (
    "Intrinsics come only from a real CANN chip file, and this chip is from the built-in " +
    `catalogue. Set ASCEND_HOME_PATH to a CANN install, or pass chip="path/to/${name}.ini".`
  );
}

function row({ name, core, category, variants }: Intrinsic) {
  return html`<div class="npl-row">
    <span class="npl-code npl-clip" title=${name}>${name}</span> <span>${core}</span> <span>${category}</span>
    <span class="npl-code npl-muted">${variants.join(", ")}</span>
  </div>`;
}
