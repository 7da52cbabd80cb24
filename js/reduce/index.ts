/** The reduce explainer. */

import { batch, signal } from "@preact/signals-core";
import { html, nothing } from "lit-html";
import { indexBelow, isText, listOf, oneOf, withFields } from "../core/checks";
import { formatCount } from "../core/format";
import type { MountView } from "../core/host";
import { show } from "../core/lifetime";
import { addRoot } from "../core/profile-view";
import { prose } from "../core/prose";
import { saveButton } from "../sharing/save-button";
import type { Explanation, Reduce, ReduceSummary } from "./data";
import { blockFigure, mergeFigure, sizeText } from "./figures";
import "./reduce.css";

export const mountReduce: MountView<ReduceSummary> = (
  parent,
  { summary, source, bind, lifetime },
) => {
  const shown = signal(summary.explanation);
  // Runs ahead of `shown` while an answer is on its way.
  const wanted = signal(summary.explanation.reduce);
  const error = signal<string | null>(null);
  let latest = 0;
  const explain = async (reduce: Reduce) => {
    const request = ++latest;
    // The source reports a failure itself.
    const answer = await source.ask("explanation", reduce).catch(() => null);
    if (!answer || request !== latest) return;
    batch(() => {
      error.value = "error" in answer ? answer.error : null;
      if (!("error" in answer)) [shown.value, wanted.value] = [answer, answer.reduce];
    });
  };
  bind<Reduce>("_reduce", {
    fits: withFields({ shape: isText, axes: listOf(indexBelow()), dtype: oneOf(summary.dtypes) }),
    read: () => wanted.value,
    write(reduce) {
      wanted.value = reduce;
      void explain(reduce);
    },
  });
  const change = (field: "shape" | "dtype") => (event: Event) =>
    explain({ ...wanted.value, [field]: (event.target as HTMLInputElement).value });
  const toggle = (axis: number) => {
    const axes = new Set(wanted.value.axes);
    if (!axes.delete(axis)) axes.add(axis);
    wanted.value = { ...wanted.value, axes: [...axes].sort((a, b) => a - b) };
    void explain(wanted.value);
  };

  show(lifetime, addRoot(parent, lifetime).root, () => {
    const explanation = shown.value;
    const { shape, dtype } = explanation.reduce;
    const notice = error.value ?? source.trouble.value;
    return html`
      <div class="npl-bar npl-reduce-toolbar">
        <label>Shape <input type="text" .value=${shape} ?disabled=${!source.hasKernel}
          title=${source.hasKernel ? "Sizes or symbols, then Enter" : "Another shape needs the notebook"}
          @change=${change("shape")} /></label>
        <select aria-label="Dtype" @change=${change("dtype")}>
          ${summary.dtypes.map((name) => html`<option .selected=${name === dtype}>${name}</option>`)}
        </select>
        <span class="npl-fill npl-clip npl-muted">Click an axis to reduce or keep it.</span>
        <span class="npl-tag" title="A model of the auto-fusion code generator. Prebuilt kernels tile in their own way.">Estimate</span>
        ${saveButton(source)}
      </div>
      ${notice ? html`<p class="npl-bar npl-warning" role="alert">${notice}</p>` : nothing}
      <div class="npl-reduce-body" data-npulens="reduce">
        ${mergeFigure(explanation, toggle)}
        <div>${
          explanation.pattern === "copy"
            ? html`<p class="npl-empty">No axis longer than 1 is reduced, so this is only a copy.</p>`
            : [
                verdict(explanation, summary.chip),
                blockFigure(explanation),
                explanation.advice.map(
                  (line) => html`<p class="npl-reduce-advice">${prose(line)}</p>`,
                ),
              ]
        }</div>
      </div>`;
  });
};

function verdict(
  { pattern, first, last, waste, blockBytes, ubBytes, fitsUb }: Explanation,
  chip: string | null,
) {
  const padding =
    waste === null
      ? "padding depends on the sizes"
      : `${Number((waste * 100).toFixed(2))}% padding`;
  const ub = `the ${formatCount(ubBytes ?? 0)}-byte UB of ${chip}`;
  const fit =
    ubBytes === null
      ? "Pass chip= to see whether it fits the UB."
      : fitsUb === null
        ? `Whether it fits ${ub} depends on the sizes.`
        : fitsUb
          ? `It fits ${ub}.`
          : `It exceeds ${ub}, so it is cut into tiles.`;
  return html`<h4 role="status">${pattern} ${sizeText(first)} × ${sizeText(last)}, ${padding}</h4>
    <p class="npl-muted">${sizeText(blockBytes)} bytes. ${fit}</p>`;
}
