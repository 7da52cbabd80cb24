/** A change in words and figures, as every panel of a comparison gives it. */

import { html, nothing } from "lit-html";
import { formatCount, formatDuration, formatShare, UNKNOWN } from "../core/format";
import type { Change } from "./data";

export function time(ns: number | null): string {
  return formatDuration(ns ?? Number.NaN);
}

function signed(value: number | null, format: (size: number) => string): string {
  if (value === null) return UNKNOWN;
  return `${value > 0 ? "+" : value < 0 ? "−" : ""}${format(Math.abs(value))}`;
}

export function signedTime(ns: number | null): string {
  return signed(ns, formatDuration);
}

export function signedShare(share: number | null): string {
  return share !== null && share >= 9
    ? `×${formatCount(Math.round(share + 1))}`
    : signed(share, formatShare);
}

export function counts(before: number | null, after: number | null): string {
  const [was, now] = [before, after].map((count) =>
    count === null ? UNKNOWN : formatCount(Number(count.toFixed(count < 10 ? 2 : 0))),
  );
  return was === now ? was : `${was} → ${now}`;
}

export function verdictTag(verdict: string | null) {
  if (!verdict) return html`<span></span>`;
  return html`<span class="npl-tag npl-verdict" data-verdict=${verdict}>${verdict}</span>`;
}

/** The cells under `CHANGE_HEADINGS`. */
export function changeCells(row: Change) {
  return html`<span class="npl-number" data-verdict=${row.verdict ?? nothing}>${signedTime(row.changeNs)}</span>
    <span class="npl-number" data-verdict=${row.verdict ?? nothing}>${signedShare(row.change)}</span>
    <span class="npl-number npl-muted npl-noise">${row.noiseNs === null ? UNKNOWN : `±${time(row.noiseNs)}`}</span>
    ${verdictTag(row.verdict)}`;
}

export const CHANGE_HEADINGS = html`<span class="npl-number">Change</span><span></span>
  <span class="npl-number npl-noise" title="A smaller change is called noise: what the spread between steps and the drift between the runs can explain, and at least 2%.">Noise</span>
  <span></span>`;
