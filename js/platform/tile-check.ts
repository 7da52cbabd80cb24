/** A shape and dtype in, and the buffers that hold it out. */

import { signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { type Chip, formatCapacity, formatPercent } from "../core/chip";
import { DTYPE_BITS, fitTile, parseShape, type TileFit } from "./tile";

const PADDING =
  "Rows are padded to 32 bytes, and on the cube side to 16 rows. L0C holds 32-bit sums.";

export class TileCheck {
  readonly text = signal("");
  readonly dtype = signal("fp16");

  fits(chip: Chip): TileFit[] {
    const shape = parseShape(this.text.value);
    return shape ? fitTile(chip, shape, this.dtype.value) : [];
  }

  section(chip: Chip) {
    const { text, dtype } = this;
    const into = (target: typeof text) => (event: Event) => {
      target.value = (event.target as HTMLInputElement).value;
    };
    const fits = this.fits(chip);
    const shape = parseShape(text.value);
    const isBad = text.value.trim() !== "" && !shape;
    return html`<section aria-label="Tile check">
      <h4>Tile check <span class="npl-tag">estimated</span></h4>
      <div class="npl-tile-inputs">
        <input type="text" class="npl-fill" aria-label="Tile shape" placeholder="Shape, such as 128×256"
          .value=${text.value} @input=${into(text)} />
        <select aria-label="Tile dtype" @change=${into(dtype)}>
          ${Object.keys(DTYPE_BITS).map((name) => html`<option .selected=${name === dtype.value}>${name}</option>`)}
        </select>
      </div>
      ${isBad ? html`<p class="npl-warning">Give whole sizes above 0, such as 128×256.</p>` : nothing}
      ${shape && text.value.includes(",") ? html`<p class="npl-muted">Read as ${shape.join(" × ")}.</p>` : nothing}
      ${fits.length ? table(fits) : nothing}
    </section>`;
  }
}

function table(fits: TileFit[]) {
  const verdict = (share: number | null, copies: number) => {
    if (share === null) return html`<span class="npl-muted">unknown</span>`;
    const isFit = share * copies <= 1;
    return html`<span class=${isFit ? "npl-fits" : "npl-overfull"} title="${formatPercent(share * copies)} of the buffer"
      >${isFit ? "fits" : "too big"}</span>`;
  };
  return html`<div class="npl-tile-row npl-muted"><span></span><span>Takes</span><span>Single</span><span>Double</span></div>
    ${fits.map(
      ({ memory, bytes, share }) => html`<div class="npl-tile-row" data-memory=${memory}>
        <b>${memory}</b> <span>${formatCapacity(bytes)}</span> ${verdict(share, 1)} ${verdict(share, 2)}
      </div>`,
    )}
    <p class="npl-muted">${PADDING}</p>`;
}
