/** The bundled plotly.js, and the care that users' text needs on its way in. */

import Plotly from "plotly.js-basic-dist-min";

export { Plotly };

/** Plotly reads a subset of HTML in every label. */
export function literal(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

export const PLOT_CONFIG = { displayModeBar: false, typesetMath: false };
