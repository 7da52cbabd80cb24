/** The cluster view: which rank is late, where, and why. */

import { html, nothing } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { plural } from "../core/format";
import type { MountView } from "../core/host";
import { addChild, show } from "../core/lifetime";
import { addRoot } from "../core/profile-view";
import { notices, SYNTHETIC } from "../explorer/header";
import { saveButton } from "../sharing/save-button";
import { mountCollectives } from "./collectives";
import { mountHeatMap } from "./heat-map";
import { type AlignOn, Cluster, type ClusterSummary } from "./model";
import { mountStack } from "./stack";
import "./cluster.css";

export const mountCluster: MountView<ClusterSummary> = (parent, host) => {
  const { lifetime } = host;
  const cluster = new Cluster(host);
  const { root, theme } = addRoot(parent, lifetime);
  root.dataset.npulens = "cluster";
  show(lifetime, addChild(root, "npl-bar npl-header"), () => header(cluster));
  show(lifetime, addChild(root, "npl-notices"), () => notices(host));
  show(lifetime, addChild(root, "npl-late-rank"), () => cluster.waits.value.verdict);
  show(lifetime, addChild(root, "npl-bar npl-clocks"), () => clocks(cluster));
  mountHeatMap(root, cluster, { theme, lifetime });
  mountCollectives(root, cluster, lifetime);
  mountStack(root, cluster, host);
};

function header({ summary, source }: Cluster) {
  return html`<b class="npl-clip" title=${summary.name}>${summary.name}</b>
    <span class="npl-tag">${plural(summary.ranks.length, "rank")}</span>
    ${summary.isSynthetic ? SYNTHETIC : nothing}
    <span class="npl-fill"></span>
    ${saveButton(source)}`;
}

function clocks({ alignOn, waits, source }: Cluster) {
  const options: [AlignOn, string][] = [
    ["collectives", "Align on all collectives"],
    ["recorded", "Use recorded clocks"],
  ];
  if (typeof alignOn.value === "number") options.push([alignOn.value, "Align on one collective"]);
  const choose = ({ target }: Event) => {
    alignOn.value = options[(target as HTMLSelectElement).selectedIndex][0];
  };
  return html`<span class="npl-muted npl-fill">${waits.value.alignment}</span>
    <select aria-label="Clocks" ?hidden=${!source.hasKernel || !waits.value.collectiveCount} @change=${choose}>
      ${options.map(([on, label]) => html`<option .selected=${live(on === alignOn.value)}>${label}</option>`)}
    </select>`;
}
