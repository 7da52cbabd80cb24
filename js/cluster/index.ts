/** The cluster view: what limits a job's step, and then its stages, ranks, links and collectives. */

import { untracked } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { choice } from "../core/controls";
import { formatCount, formatDuration, plural } from "../core/format";
import type { MountView } from "../core/host";
import { addChild, show, watch } from "../core/lifetime";
import type { PanelContext } from "../core/panel";
import { addRoot } from "../core/profile-view";
import { SYNTHETIC } from "../explorer/header";
import { saveButton } from "../sharing/save-button";
import { mountCollectives } from "./collectives";
import { groupFilter, select } from "./controls";
import type { AlignOn, ClusterSummary } from "./data";
import { mountFindings, verdictLine } from "./diagnosis";
import { mountHeatMap } from "./heat-map";
import { mountLinks } from "./links";
import { Cluster } from "./model";
import { mountPipeline } from "./pipeline";
import { warningList } from "./sentences";
import { mountStack } from "./stack";
import "./cluster.css";
import "./pictures.css";

const PICTURES = { pipeline: mountPipeline, ranks: mountHeatMap, links: mountLinks };

export const mountCluster: MountView<ClusterSummary> = (parent, host) => {
  const { lifetime } = host;
  const cluster = new Cluster(host);
  const { root, theme } = addRoot(parent, lifetime);
  root.dataset.npulens = "cluster";
  show(lifetime, addChild(root, "npl-bar npl-header"), () => header(cluster));
  show(lifetime, addChild(root, "npl-job-verdict"), () =>
    verdictLine(cluster.waits.value.diagnosis),
  );
  show(lifetime, addChild(root, "npl-job-notices"), () =>
    warningList(host.summary.warnings, host.source),
  );
  mountFindings(root, cluster, lifetime);
  mountPictures(root, cluster, { theme, lifetime });
  mountCollectives(root, cluster, lifetime);
  show(lifetime, addChild(root, "npl-bar npl-clocks"), () => clocks(cluster));
  mountStack(root, cluster, host);
};

function header({ summary, source, waits }: Cluster) {
  const { name, ranks, worldSize } = summary;
  const { charts, diagnosis } = waits.value;
  const { steps } = diagnosis;
  const stepNs = steps.reduce((ns, { durNs }) => ns + durNs, 0) / steps.length;
  const stages = new Set(charts.flatMap((chart) => chart.stages)).size;
  const tags = [
    (worldSize ?? 0) > ranks.length
      ? `${formatCount(ranks.length)} of ${plural(worldSize ?? 0, "rank")}`
      : plural(ranks.length, "rank"),
    stages > 1 && plural(stages, "stage"),
    typeof steps[0]?.step === "number" &&
      `${steps.length > 1 ? `${steps.length} steps of` : `step ${steps[0].step} ·`} ${formatDuration(stepNs)}`,
  ];
  return html`<b class="npl-clip" title=${name}>${name}</b>
    ${tags.map((text) => (text ? html`<span class="npl-tag">${text}</span>` : nothing))}
    ${summary.isSynthetic ? SYNTHETIC : nothing}
    <span class="npl-fill"></span>
    ${saveButton(source)}`;
}

/** Each is mounted when it is first shown, with a place in the bar for its own controls. */
function mountPictures(
  root: HTMLElement,
  cluster: Cluster,
  context: Pick<PanelContext, "theme" | "lifetime">,
): void {
  const { lifetime } = context;
  const { pictures, picture } = cluster;
  const bar = addChild(root, "npl-bar npl-job-bar");
  show(
    lifetime,
    addChild(bar, "npl-job-tools"),
    () => html`${Object.keys(pictures).length > 1 ? choice("Picture", picture, pictures) : html`<b>Ranks</b>`}
      ${groupFilter(cluster)}`,
  );
  for (const [id, mount] of Object.entries(PICTURES)) {
    const [element, tools] = [addChild(root, "npl-job-picture"), addChild(bar, "npl-job-tools")];
    let isMounted = false;
    watch(lifetime, () => {
      element.hidden = tools.hidden = picture.value !== id;
      if (element.hidden || isMounted) return;
      isMounted = true;
      untracked(() => mount(element, tools, cluster, context));
    });
  }
}

function clocks({ alignOn, waits, source }: Cluster) {
  const options: [AlignOn, string][] = [
    ["collectives", "Align on all collectives"],
    ["recorded", "Use recorded clocks"],
  ];
  if (typeof alignOn.value === "number") options.push([alignOn.value, "Align on one collective"]);
  const choose = (on: AlignOn) => {
    alignOn.value = on;
  };
  return html`<span class="npl-muted npl-fill">${waits.value.alignment}</span>
    ${source.hasKernel && waits.value.collectiveCount ? select("Clocks", options, alignOn.value, choose) : nothing}`;
}
