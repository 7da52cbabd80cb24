import { html } from "lit-html";
import { formatDuration, formatTime, plural } from "../core/format";
import { lengthNs } from "../core/span";
import type { Store } from "../core/store";
import type { Hit } from "./model";

export function tooltip(store: Store, { row, mark }: Hit) {
  const isBand = row.depth < 0;
  const duration = formatDuration(lengthNs(mark));
  if (mark.count > 1) {
    return html`<b>${isBand ? plural(mark.count, "match", "matches") : plural(mark.count, "slice")}</b>
      in ${duration}<br />Longest: ${mark.name}`;
  }
  if (!isBand) {
    return html`<b>${mark.name}</b><br />${duration}
      <span class="npl-muted">at ${formatTime(mark.startNs)}</span>`;
  }
  const match = store.matches.at(mark.id);
  const device = Number.isNaN(match.deviceNs) ? "" : ` · device ${formatDuration(match.deviceNs)}`;
  return html`<b>${match.api}</b><br />${match.ops}<br />
    <span class="npl-muted">host ${formatDuration(match.hostNs)}${device}</span>`;
}
