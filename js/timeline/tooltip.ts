import { html } from "lit-html";
import { formatAmount, formatDuration, formatTime, plural } from "../core/format";
import { lengthNs } from "../core/span";
import type { Store } from "../core/store";
import type { Hit } from "./scene";

export function tooltip(store: Store, { row, mark }: Hit) {
  const { counter, process, thread } = row.lane.track;
  if (counter) {
    const peak = mark.count > 1 ? `, the peak of ${plural(mark.count, "value")}` : "";
    return html`<b>${formatAmount(mark.weight, process)}</b>${peak}<br />${thread}
      <span class="npl-muted">at ${formatTime(mark.startNs)}</span>`;
  }
  if (row.lane.isCollapsed) return "Click to expand this lane";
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
