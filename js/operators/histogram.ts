/** The durations of one group. A bar leads to its longest slice, so outliers are a click away. */

import { html } from "lit-html";
import { latestAnswer } from "../core/answer";
import { type Figure, mountChart } from "../core/chart";
import { formatDuration, unitFor } from "../core/format";
import type { GroupingRequest, Histogram } from "../core/groupings";
import { addChild, show } from "../core/lifetime";
import type { PanelContext } from "../core/panel";

function figure({ fromNs, toNs, count }: Histogram["bins"]): Figure {
  const unit = unitFor(toNs[toNs.length - 1]);
  return {
    data: [
      {
        type: "bar",
        x: Array.from(fromNs, (ns, bin) => (ns + toNs[bin]) / 2 / unit.ns),
        y: Array.from(count),
        width: (toNs[0] - fromNs[0]) / unit.ns,
        hovertemplate: `%{y} near %{x:.3~r} ${unit.name}<extra></extra>`,
      },
    ],
    layout: {
      hovermode: "x",
      // Plotly has this setting, but its types do not.
      ...{ minreducedheight: 20 },
      xaxis: { ticksuffix: ` ${unit.name}`, fixedrange: true, nticks: 4, tickangle: 0 },
      // Logarithmic, or a lone outlier beside thousands would have no visible bar.
      yaxis: {
        type: "log",
        fixedrange: true,
        dtick: 1,
        range: [-0.3, Math.log10(Math.max(...count)) + 0.1],
      },
    },
  };
}

export function mountHistogram(
  element: HTMLElement,
  context: PanelContext,
  group: () => (GroupingRequest & { code: number }) | null,
): void {
  const { store, lifetime } = context;
  const histogram = latestAnswer(lifetime, () => {
    const request = group();
    return request && store.source.ask("histogram", request);
  });
  show(lifetime, addChild(element, ""), () => {
    if (!histogram.value)
      return html`<p class="npl-empty">Click a row to see its durations and find it in the timeline.</p>`;
    const { bins, slowest } = histogram.value;
    return html`<div class="npl-bar"><span class="npl-muted">Slowest</span>
      ${Array.from(slowest.id, (id, row) => html`<button class="npl-link npl-number" @click=${() => store.goToId(id)}>${formatDuration(slowest.durNs[row])}</button>`)}
    </div>
    ${bins.count.length > 1 ? "" : html`<p class="npl-empty">There is only one duration to show.</p>`}`;
  });
  mountChart(
    addChild(element, "npl-fill"),
    context,
    () => {
      const bins = histogram.value?.bins;
      return bins && bins.count.length > 1 ? figure(bins) : null;
    },
    ({ pointIndex }) => histogram.value && store.goToId(histogram.value.bins.longest[pointIndex]),
  );
}
