/** What to write in place of one match, whether that fits, and what it changes. */

import { html, nothing } from "lit-html";
import { fitTag, snippet } from "../advice/parts";
import { formatDuration, plural, shortApi } from "../core/format";
import type { Match } from "../core/match-list";
import { prose } from "../core/prose";

const EVIDENCE: Record<string, string> = {
  order: "Order: only the names of the ops were checked. Profile with `record_shapes=True`.",
  shapes: "Shapes: the ops' order and inputs were checked, but not which op feeds which.",
  "data flow": "Data flow: the execution trace shows which op feeds which.",
};

function evidenceTag({ evidence }: Match) {
  if (!evidence) return nothing;
  return html`<span class="npl-tag" data-npulens="evidence" title=${EVIDENCE[evidence]}>by ${evidence}</span>`;
}

function times(hostNs: number, deviceNs: number): string | null {
  if (Number.isNaN(hostNs)) return null;
  const device = Number.isNaN(deviceNs) ? "" : `, device ${formatDuration(deviceNs)}`;
  return `host ${formatDuration(hostNs)}${device}`;
}

export function explanation(match: Match) {
  const kernels = Number.isNaN(match.kernels) ? "" : ` in ${plural(match.kernels, "kernel")}`;
  const facts: [string, string | null][] = [
    ["Fit", match.fitReason],
    ["Evidence", EVIDENCE[match.evidence ?? ""] ?? null],
    ["Numerics", match.numerics],
    ["Time involved", `${times(match.hostNs, match.deviceNs)}${kernels}`],
    ["In backward", times(match.backwardHostNs, match.backwardDeviceNs)],
    ["Ops", match.ops],
    ["Module", match.module],
    ["Source", match.source],
  ];
  return html`
    <p class="npl-match-line"><b class="npl-fill" title=${match.api}>${shortApi(match.api)}</b>${evidenceTag(match)}${fitTag(match.fit)}</p>
    <div class="npl-replacement">
      ${snippet(match.code)}
      ${match.note ? html`<p>${prose(match.note)}</p>` : nothing}
    </div>
    <div class="npl-facts">
      ${facts.map(([label, text]) =>
        text ? html`<span class="npl-muted">${label}</span><span>${prose(text)}</span>` : nothing,
      )}
    </div>
  `;
}
