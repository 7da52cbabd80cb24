/** The state of a graph view, and the picture that follows from it. */

import { batch, computed, signal, untracked } from "@preact/signals-core";
import {
  indexBelow,
  isWindow,
  listOf,
  oneOf,
  orNull,
  selectionIn,
  withFields,
} from "../core/checks";
import type { Host } from "../core/host";
import { watch } from "../core/lifetime";
import { remember } from "../core/options";
import type { Source } from "../core/source";
import { padded, rounded } from "../core/span";
import type { Selection } from "../core/store";
import { listAt } from "../core/wire";
import type { GraphSummary, Scene, Side, Stage } from "./data";
import { type Label, labelOf } from "./labels";
import { type Layout, Layouter } from "./layout";
import { loadStage } from "./pieces";
import { findNodes } from "./search";
import { type Folded, Tree } from "./tree";

const TIMELINE_MARGIN = 1;

/** What is shown and selected. A `step` of null is the graph with no pass. */
export interface Choice {
  step: number | null;
  side: Side;
  nodes: number[];
}

export interface Drawn {
  tree: Tree;
  folded: Folded;
  labels: Map<number, Label>;
  standIns: Int32Array;
  layout: Layout;
}

/** Where the camera should go once the next layout is drawn. */
export type Aim = { kind: "start" } | { kind: "show" | "hold"; items: number[] };

export class GraphState {
  readonly summary: GraphSummary;
  readonly source: Source;
  readonly choice = signal<Choice>({ step: null, side: "before", nodes: [] });
  /** Null for the graph with no pass. */
  readonly stage = signal<Stage | null>(null);
  /** The finding that is being read. It outlives its nodes, which a pass may remove. */
  readonly finding = signal(-1);
  readonly colorBy;
  readonly showsConstants;
  readonly query = signal("");
  readonly drawn = signal<Drawn | null>(null);
  readonly isBusy = signal(true);
  readonly failure = signal<string | null>(null);
  readonly scene = computed(() => this.stage.value?.scene ?? this.original);
  readonly tree = computed(() => new Tree(this.scene.value, this.showsConstants.value));
  readonly hits = computed(() => findNodes(this.scene.value.nodes, this.query.value));
  aim: Aim | null = { kind: "start" };
  private readonly open;
  private readonly window = signal<[number, number]>([0, 1]);
  private readonly slices = signal<Selection | null>(null);
  private latestRequest = 0;

  constructor(
    { summary, source, bind, lifetime }: Host<GraphSummary>,
    /** The graph with no pass. */
    readonly original: Scene,
  ) {
    [this.summary, this.source] = [summary, source];
    this.colorBy = signal<"engine" | "time">(summary.matchedShare ? "time" : "engine");
    this.showsConstants = signal(original.nodes.isConstant.every(Boolean));
    remember({ bind }, "graph", {
      color: [this.colorBy, ["engine", "time"]],
      constants: this.showsConstants,
      search: this.query,
    });
    this.open = signal<ReadonlySet<number>>(this.tree.value.initiallyOpen());
    bind<Choice>("_choice", {
      fits: withFields({
        step: orNull(indexBelow(summary.passes.length)),
        side: oneOf(["before", "after"]),
        nodes: listOf(indexBelow()),
      }),
      read: () => this.choice.value,
      write: ({ step, side, nodes }) => void this.goTo(step, side, nodes),
    });
    bind<[number, number]>("window", {
      fits: isWindow,
      read: () => this.window.value,
      write: (window) => (this.window.value = window),
    });
    bind<Selection | null>("_selected", {
      fits: selectionIn(),
      read: () => this.slices.value,
      write: (selection) => this.followTimeline(selection),
    });
    const layouter = new Layouter(summary.layoutCode, lifetime);
    watch(lifetime, () => {
      const [tree, open] = [this.tree.value, this.open.value];
      untracked(() => void this.draw(layouter, tree, open));
    });
  }

  /** Shows one side of a pass. The finding that is being read stays selected across its sides. */
  async goTo(step: number | null, side: Side, nodes?: number[]): Promise<void> {
    const request = ++this.latestRequest;
    const shown = this.choice.peek();
    const isNew = step !== shown.step || side !== shown.side;
    const finding = step === shown.step ? this.finding.peek() : -1;
    let stage = this.stage.peek();
    if (isNew) {
      this.choice.value = { step, side, nodes: nodes ?? [] };
      this.isBusy.value = true;
      // The source reports a failure itself.
      stage = step === null ? null : await loadStage(this.source, step, side).catch(() => null);
      if (request !== this.latestRequest) return;
    }
    batch(() => {
      if (isNew) {
        this.stage.value = stage;
        this.open.value = this.tree.value.initiallyOpen();
        this.aim = { kind: "start" };
      }
      if (nodes) this.reveal(nodes.filter((node) => node < this.tree.value.nodeCount));
      else if (stage?.findings.deviceNs.length) this.readFinding(Math.max(finding, 0), false);
      else this.select([]);
    });
  }

  toggle(group: number): void {
    const open = new Set(this.open.value);
    this.aim = { kind: "hold", items: [group] };
    this.open.value = open.delete(group) ? open : this.tree.value.opening(open, [group]);
  }

  foldAll(): void {
    this.aim = { kind: "start" };
    this.open.value = new Set();
  }

  toggleConstants(): void {
    const { nodes } = this.choice.value;
    this.aim = nodes.length ? { kind: "show", items: nodes } : { kind: "start" };
    this.showsConstants.value = !this.showsConstants.value;
  }

  readFinding(index: number, movesTimeline = true): void {
    const nodes = this.nodesWhere((node) => this.scene.value.nodes.finding[node] === index);
    batch(() => {
      this.reveal(nodes);
      this.finding.value = index;
      if (movesTimeline) this.zoomTimeline();
    });
  }

  /** Selects nodes where they are. */
  select(nodes: number[]): void {
    batch(() => {
      this.choice.value = { ...this.choice.peek(), nodes };
      this.finding.value = this.scene.peek().nodes.finding[nodes[0]] ?? -1;
    });
  }

  /** Selects nodes, unfolds what hides them and brings them into sight. */
  reveal(nodes: number[]): void {
    batch(() => {
      this.select(nodes);
      if (!nodes.length) return;
      const { isConstant } = this.scene.value.nodes;
      if (nodes.every((node) => isConstant[node])) this.showsConstants.value = true;
      const tree = this.tree.value;
      this.aim = { kind: "show", items: nodes };
      this.open.value = tree.opening(this.open.value, tree.ancestors(nodes[0]));
    });
  }

  visit(node: number): void {
    this.reveal([node]);
    this.zoomTimeline();
  }

  /** Selects the selected nodes' kernels in any linked view, and zooms it to each one's first. */
  zoomTimeline(): void {
    const { slices, firstStartNs, firstDurNs } = this.scene.value.nodes;
    const timed = this.choice.value.nodes.filter((node) => !Number.isNaN(firstStartNs[node]));
    if (!timed.length) return;
    const startNs = timed.reduce((ns, node) => Math.min(ns, firstStartNs[node]), Infinity);
    const endNs = timed.reduce(
      (ns, node) => Math.max(ns, firstStartNs[node] + firstDurNs[node]),
      startNs + 1,
    );
    batch(() => {
      this.slices.value = {
        kind: "slices",
        ids: timed.flatMap((node) => [...listAt(slices, node)]),
      };
      this.window.value = rounded(padded({ startNs, endNs }, TIMELINE_MARGIN));
    });
  }

  private followTimeline(selection: Selection | null): void {
    this.slices.value = selection;
    const ids = new Set(
      selection?.kind === "slice"
        ? [selection.id]
        : selection?.kind === "slices"
          ? selection.ids
          : [],
    );
    const { slices } = this.scene.value.nodes;
    const owners = this.nodesWhere((node) => listAt(slices, node).some((id) => ids.has(id)));
    if (owners.length) this.reveal(owners);
  }

  private nodesWhere(test: (node: number) => boolean): number[] {
    return [...this.scene.value.nodes.detail.keys()].filter(test);
  }

  private async draw(layouter: Layouter, tree: Tree, open: ReadonlySet<number>): Promise<void> {
    const folded = tree.fold(open);
    const last = this.drawn.peek();
    const labels = new Map(folded.boxes.map((item) => [item, labelOf(tree, item)]));
    const items = [...folded.frames, ...folded.boxes].map((id) => {
      const { width = 0, height = 0 } = labels.get(id) ?? {};
      return { id, parent: tree.scene.parents[id], width, height };
    });
    const isSame =
      last?.tree === tree &&
      !this.isBusy.peek() &&
      String(last.folded.frames) === String(folded.frames);
    this.isBusy.value = true;
    try {
      const layout = isSame ? last.layout : await layouter.layOut({ items, links: folded.links });
      batch(() => {
        this.drawn.value = { tree, folded, labels, layout, standIns: tree.standIns(open) };
        [this.isBusy.value, this.failure.value] = [false, null];
      });
    } catch (error) {
      this.isBusy.value = false;
      this.failure.value = `This could not be laid out: ${(error as Error).message} Try folding more.`;
    }
  }
}
