/** The diagnosis of one view, and the user's place on the path. No DOM here. */

import { computed, signal } from "@preact/signals-core";
import { answerAfterFirstPicture, reportedBySource } from "../core/answer";
import { oncePerView } from "../core/feature";
import { watch } from "../core/lifetime";
import { remember } from "../core/options";
import type { PanelContext } from "../core/panel";
import { pickedStep } from "../core/scope";
import { covers, lengthNs, overlaps, padded, shifted } from "../core/span";
import type { Store } from "../core/store";
import { nextStop, type Piece } from "./pieces";
import type { PathBlock } from "./questions.generated";

/** Marks that were merged to this share of the window look whole. */
const SHARP_SHARE = 1 / 1000;
/** As shares of the window: the slices that a step along the path stops at, and its longest stride. */
const [VISIBLE_SHARE, STRIDE_SHARE] = [1 / 250, 1 / 40];

export class PathModel {
  readonly store: Store;
  readonly diagnosis;
  readonly isDrawn = signal(true);
  private readonly finer = signal<PathBlock | null>(null);
  private readonly visited = signal<Piece | null>(null);
  private isFetching = false;

  /** Of the picked step, or of all steps. */
  readonly verdict = computed(() => {
    const [diagnosis, picked] = [this.diagnosis.value, pickedStep(this.store)];
    return diagnosis && (diagnosis.steps.find(({ step }) => step === picked) ?? diagnosis.overall);
  });

  /** The finest that cover the window. */
  readonly block = computed((): PathBlock | null => {
    const finer = this.finer.value;
    if (finer && covers(finer, this.store.window.value)) return finer;
    return this.diagnosis.value?.path ?? null;
  });

  /** The piece last stepped to or clicked, for as long as its slice is selected. */
  readonly current = computed(() => {
    const [piece, selection] = [this.visited.value, this.store.selection.value];
    return selection?.kind === "slice" && selection.id === piece?.slice ? piece : null;
  });

  constructor(context: PanelContext) {
    const { store, lifetime } = context;
    this.store = store;
    this.diagnosis = answerAfterFirstPicture(context, () => store.source.ask("diagnosis", {}));
    remember(context, "path", { drawn: this.isDrawn });
    // A saved page has only the path that came with the diagnosis.
    if (store.source.hasKernel) watch(lifetime, () => this.sharpen());
  }

  toggle(): void {
    this.isDrawn.value = !this.isDrawn.value;
  }

  step(way: 1 | -1): void {
    const [block, current, window] = [
      this.block.value,
      this.current.value,
      this.store.window.value,
    ];
    if (!block) return;
    const [ahead, behind] =
      way > 0 ? (["endNs", "startNs"] as const) : (["startNs", "endNs"] as const);
    const fromNs = current && overlaps(current, window) ? current[ahead] : window[behind];
    const windowNs = lengthNs(window);
    const stride = { leastNs: windowNs * VISIBLE_SHARE, reachNs: windowNs * STRIDE_SHARE };
    const stopIn = ({ marks }: PathBlock) => nextStop(marks, fromNs, way, stride);
    // A long gap may reach beyond the finer marks.
    const piece = stopIn(block) ?? stopIn(this.diagnosis.value?.path ?? block);
    if (piece) this.visit(piece);
  }

  /** Selects a piece's slice, and pans only if it is out of sight. */
  visit(piece: Piece): void {
    if (piece.slice === null) {
      this.store.measure(piece);
      return;
    }
    const window = this.store.window.value;
    this.visited.value = piece;
    void this.store.adopt({ kind: "slice", id: piece.slice });
    this.store.offerDetails();
    if (piece.endNs <= window.startNs || piece.startNs >= window.endNs) {
      this.store.zoomTo(shifted(window, piece.startNs - window.startNs - lengthNs(window) / 2));
    }
  }

  /** One request at a time. Its answer runs this again, for wherever the window is by then. */
  private sharpen(): void {
    const window = this.store.settledWindow.value;
    const [whole, finer] = [this.diagnosis.value?.path, this.finer.value];
    const isSharp = (block: PathBlock) => block.resolutionNs <= lengthNs(window) * SHARP_SHARE;
    if (!whole || isSharp(whole) || this.isFetching) return;
    if (finer && isSharp(finer) && covers(finer, padded(window, 0.5))) return;
    this.isFetching = true;
    void this.store.source
      .ask("path", padded(window, 1))
      .catch(reportedBySource)
      .then((block) => {
        this.isFetching = false;
        if (block) this.finer.value = block;
      });
  }
}

export const pathOf = oncePerView((context) => new PathModel(context));
