/** The state that links the panels of one explorer. */

import { batch, signal } from "@preact/signals-core";
import { reportedBySource } from "./answer";
import { ChipChoice } from "./chip-choice";
import { Focus, type Place } from "./focus";
import type { Scope } from "./groupings";
import { MatchList } from "./match-list";
import { Search } from "./search";
import type { Source, Summary } from "./source";
import {
  confined,
  covers,
  hull,
  lengthNs,
  padded,
  rounded,
  type Span,
  sameSpan,
  shifted,
} from "./span";
import { WindowHistory } from "./window-history";

export type Selection =
  | { kind: "slice"; id: number }
  | { kind: "slices"; ids: number[] }
  | { kind: "match"; index: number }
  | ({ kind: "range" } & Span);

/** A place that the timeline should scroll to. A depth of -1 is the bands above the ops. */
export type Reveal = Pick<Place, "track" | "depth">;

const ZOOM_MARGIN = 0.2;
const GESTURE_END_MS = 90;
export const MOST_FOCUSED = 100;

export class Store {
  readonly whole: Span;
  /** Follows a gesture as it happens. */
  readonly window;
  /** Follows `window` once a gesture has paused. Costly work depends on this one. */
  readonly settledWindow;
  readonly selection = signal<Selection | null>(null);
  /** Null until the details of the selected slices have arrived, and for a range. */
  readonly focus = signal<Focus | null>(null);
  readonly reveal = signal<Reveal | null>(null);
  readonly tab = signal("");
  /** True once the timeline has been drawn in full detail. */
  readonly hasPainted = signal(false);
  /** The last range that was measured. It outlasts the selection, as a scope. */
  readonly range = signal<Scope | null>(null);
  /** What the statistics panels cover. */
  readonly scope;
  readonly wholeScope: Scope;
  /** Times, by name. */
  readonly markers = signal<Record<string, number>>({});
  readonly search: Search = new Search(this);
  readonly matches: MatchList;
  readonly chips: ChipChoice;
  readonly history: WindowHistory;
  private settleTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    readonly summary: Summary,
    readonly source: Source,
    lifetime: AbortSignal,
  ) {
    this.whole = { startNs: 0, endNs: summary.durationNs };
    this.wholeScope = { startNs: 0, endNs: summary.durationNs + 1, isStep: false };
    this.scope = signal(this.wholeScope);
    this.window = signal(this.whole);
    this.settledWindow = signal(this.whole);
    this.history = new WindowHistory(this.whole, (window) => this.show(window));
    this.matches = new MatchList(summary, source, lifetime);
    this.chips = new ChipChoice(summary.chips, source);
    lifetime.addEventListener("abort", () => clearTimeout(this.settleTimer));
  }

  zoomTo(window: Span): void {
    this.history.record(window);
    this.show(window);
  }

  /** Shows a span with a margin around it. */
  fit(span: Span): void {
    this.zoomTo(padded(span, ZOOM_MARGIN));
  }

  async fitSelection(): Promise<void> {
    const [selection, focus] = [this.selection.value, this.focus.value];
    if (selection?.kind === "range") return this.fit(selection);
    const slices = selection && focus ? this.idsOf(selection) : [];
    if (slices.length > MOST_FOCUSED) {
      const extent = await this.source.ask("extent", { slices }).catch(reportedBySource);
      if (extent && this.selection.value === selection) this.fit(extent);
    } else if (focus) {
      this.fit(hull(focus.selected));
    }
  }

  /** One move of a gesture. It may show a little of the void around the profile, and no more. */
  nudge(window: Span): void {
    const marginNs = Math.min(lengthNs(window), lengthNs(this.whole)) * ZOOM_MARGIN;
    const moved =
      lengthNs(window) > lengthNs(this.whole) && !covers(this.whole, window)
        ? this.whole
        : confined(window, { startNs: -marginNs, endNs: this.whole.endNs + marginNs });
    this.window.value = moved;
    clearTimeout(this.settleTimer);
    this.settleTimer = setTimeout(() => {
      this.history.recordGesture(moved);
      this.show(moved);
    }, GESTURE_END_MS);
  }

  /** Resolves when the selection's details have arrived. */
  async select(selection: Selection | null): Promise<void> {
    batch(() => {
      this.selection.value = selection;
      this.focus.value = null;
      if (selection?.kind === "range") {
        this.range.value = { startNs: selection.startNs, endNs: selection.endNs, isStep: false };
        this.scope.value = this.range.value;
      }
    });
    if (selection) await this.loadFocus(selection);
  }

  /** Takes a selection made in another view or an earlier life of this one, and scrolls to it. */
  async adopt(selection: Selection | null): Promise<void> {
    await this.select(selection);
    if (this.selection.value !== selection) return;
    if (selection?.kind === "match" && this.matches.at(selection.index).hidden)
      this.matches.showHidden(true);
    const [first] = this.focus.value?.selected ?? [];
    if (first)
      this.reveal.value = { ...first, depth: selection?.kind === "match" ? -1 : first.depth };
  }

  measure(span: Span): void {
    const [startNs, endNs] = rounded(span);
    void this.select({ kind: "range", startNs, endNs });
    this.offerDetails();
  }

  /** Opens the details, unless the user is in a panel that follows the selection by itself. */
  offerDetails(): void {
    if (["matches", "advice"].includes(this.tab.value)) this.tab.value = "details";
  }

  /** Keeps the zoom, or with the whole profile in sight goes closer. */
  centreOn(timeNs: number): void {
    const halfNs = Math.min(lengthNs(this.window.value), lengthNs(this.whole) / 20) / 2;
    this.zoomTo(padded({ startNs: timeNs - halfNs, endNs: timeNs + halfNs }, 0));
  }

  /** Selects a slice, and zooms to it when its place is known. */
  async goToId(id: number): Promise<void> {
    const selection: Selection = { kind: "slice", id };
    await this.adopt(selection);
    if (this.selection.value === selection && this.focus.value)
      this.fit(this.focus.value.place(id));
  }

  goToMatch(index: number): void {
    const match = this.matches.at(index);
    batch(() => {
      this.select({ kind: "match", index });
      this.fit(match);
      this.reveal.value = { track: match.track, depth: -1 };
    });
  }

  /** Zooms to a finding and selects its slices, or its span if it has none. */
  goToFinding(span: Span, ids: number[], track: number | null): void {
    const [startNs, endNs] = rounded(span);
    batch(() => {
      this.select(ids.length ? { kind: "slices", ids } : { kind: "range", startNs, endNs });
      this.fit(span);
      if (track !== null) this.reveal.value = { track, depth: 0 };
    });
  }

  /** Selects a slice and zooms to it. */
  goToSlice(place: Place): void {
    batch(() => {
      this.fit(place);
      this.stepToSlice(place);
    });
  }

  /** Selects a slice, keeping the zoom and panning only if it is out of sight. */
  stepToSlice(place: Place): void {
    const window = this.window.value;
    batch(() => {
      this.select({ kind: "slice", id: place.id });
      this.reveal.value = { ...place };
      if (place.endNs < window.startNs || place.startNs > window.endNs) {
        this.zoomTo(shifted(window, place.startNs - window.startNs - lengthNs(window) / 2));
      }
    });
  }

  private show(window: Span): void {
    clearTimeout(this.settleTimer);
    batch(() => {
      this.window.value = window;
      if (!sameSpan(window, this.settledWindow.value)) this.settledWindow.value = window;
    });
  }

  private async loadFocus(selection: Selection): Promise<void> {
    if (selection.kind === "match" && !this.matches.has(selection.index)) await this.matches.loaded;
    const slices = this.idsOf(selection).slice(0, MOST_FOCUSED);
    if (!slices.length) return;
    const details = await this.source.ask("details", { slices }).catch(reportedBySource);
    if (details && this.selection.value === selection) this.focus.value = new Focus(details);
  }

  private idsOf(selection: Selection): number[] {
    switch (selection.kind) {
      case "slice":
        return [selection.id];
      case "slices":
        return selection.ids;
      case "match":
        return [...this.matches.at(selection.index).slices];
      case "range":
        return [];
    }
  }
}
