/** Ordinary plotly charts, kept to their element's size and the page's theme. */

import type { Data, Layout, PlotDatum, PlotlyHTMLElement } from "plotly.js";
import { addChild, sizeOf, watch } from "./lifetime";
import type { PanelContext } from "./panel";
import { PLOT_CONFIG, Plotly } from "./plot";
import { FONT_FAMILY, type Theme } from "./theme";

/** What `JSON.parse` makes of a Python figure's `to_json()`. Only scatter and bar traces draw. */
export interface Figure {
  data: Data[];
  layout: Partial<Layout>;
}

function template(theme: Theme): Layout["template"] {
  const axis = {
    gridcolor: theme.grid,
    zerolinecolor: theme.grid,
    automargin: true,
    ticklabelstandoff: 5,
  };
  return {
    layout: {
      font: { family: FONT_FAMILY, size: 11, color: theme.text },
      colorway: theme.series,
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      margin: { l: 8, r: 12, t: 8, b: 8 },
      xaxis: axis,
      yaxis: axis,
    },
  };
}

/** Draws `figure()` again when a signal that it read changes. CSS must give `element` its size. */
export function mountChart(
  element: HTMLElement,
  { theme, lifetime }: Pick<PanelContext, "theme" | "lifetime">,
  figure: () => Figure | null,
  onClick?: (point: PlotDatum) => void,
): void {
  element.classList.add("npl-chart");
  const plot = addChild(element, "") as HTMLElement as PlotlyHTMLElement;
  const size = sizeOf(element, lifetime);
  watch(lifetime, () => {
    const [current, { width, height }] = [figure(), size.value];
    plot.hidden = !current;
    if (!current || !width) return;
    const layout = { ...current.layout, width, height, template: template(theme.value) };
    void Plotly.react(plot, current.data, layout, { ...PLOT_CONFIG, showTips: false });
    plot.removeAllListeners("plotly_click");
    plot.on("plotly_click", ({ points }) => onClick?.(points[0]));
  });
  lifetime.addEventListener("abort", () => Plotly.purge(plot));
}
