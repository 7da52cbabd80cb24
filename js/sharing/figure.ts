/** A plotly figure among an exported notebook's outputs, drawn as its author styled it. */

import type { MountView } from "../core/host";
import { addChild } from "../core/lifetime";
import { Plotly } from "../core/plot";

export const mountFigure: MountView<string> = (parent, { summary }) => {
  const { config, ...figure } = JSON.parse(summary);
  void Plotly.newPlot(addChild(parent, "npl-figure"), {
    ...figure,
    config: { ...config, responsive: true, displaylogo: false, showSendToCloud: false },
  });
};
