/** The graph view. */

import { html } from "lit-html";
import { whileWaiting } from "../core/answer";
import type { MountView } from "../core/host";
import { addChild, show } from "../core/lifetime";
import { addRoot } from "../core/profile-view";
import { statusLine, toolbar } from "./bars";
import { mountCanvas } from "./canvas";
import type { GraphSummary } from "./data";
import { mountNodeDetails } from "./details";
import { mountList } from "./list";
import { loadStage } from "./pieces";
import { GraphState } from "./state";
import "./graph.css";

export const mountGraph: MountView<GraphSummary> = (parent, host) => {
  const { lifetime, source, summary } = host;
  const { root } = addRoot(parent, lifetime);
  root.classList.add("npl-graph");
  const waiting = addChild(root, "npl-empty");
  show(lifetime, waiting, () => whileWaiting(source, "Loading the graph…"));
  loadStage(source, null, "before", summary.firstPiece).then(
    ({ scene }) => {
      waiting.remove();
      if (!lifetime.aborted) mountParts(root, new GraphState(host, scene), lifetime);
    },
    // The source's trouble gives the cause.
    () => {},
  );
};

function mountParts(root: HTMLElement, state: GraphState, lifetime: AbortSignal): void {
  const { source, summary } = state;
  show(lifetime, addChild(root, "npl-bar npl-graph-toolbar"), () => toolbar(state));
  show(lifetime, addChild(root, "npl-graph-notices"), () =>
    [...summary.warnings, source.trouble.value, state.failure.value]
      .filter(Boolean)
      .map((notice) => html`<p class="npl-bar npl-warning" role="alert">${notice}</p>`),
  );
  const body = addChild(root, "npl-graph-body");
  mountCanvas(addChild(body, "npl-graph-canvas"), state, lifetime);
  const side = addChild(body, "npl-graph-side");
  mountList(side, state, lifetime);
  mountNodeDetails(addChild(side, "npl-graph-details"), state, lifetime);
  show(lifetime, addChild(root, "npl-bar npl-graph-status"), () => statusLine(state));
}
