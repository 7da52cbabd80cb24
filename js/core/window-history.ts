/** Undo and redo of the visible window. */

import { computed, signal } from "@preact/signals-core";
import { type Span, sameSpan } from "./span";

const DEPTH = 200;
/** Turns of the wheel this close together are one step to undo. */
const ONE_GESTURE_MS = 700;

export class WindowHistory {
  private readonly state;
  private lastGestureMs = Number.NEGATIVE_INFINITY;
  readonly canUndo = computed(() => this.state.value.at > 0);
  readonly canRedo = computed(() => this.state.value.at < this.state.value.windows.length - 1);

  constructor(
    first: Span,
    private readonly show: (window: Span) => void,
  ) {
    this.state = signal({ windows: [first], at: 0 });
  }

  record(window: Span): void {
    this.push(window, false);
    this.lastGestureMs = Number.NEGATIVE_INFINITY;
  }

  recordGesture(window: Span): void {
    this.push(window, performance.now() - this.lastGestureMs < ONE_GESTURE_MS);
    this.lastGestureMs = performance.now();
  }

  /** -1 undoes, 1 redoes. */
  move(steps: -1 | 1): void {
    const { windows, at } = this.state.value;
    if (!windows[at + steps]) return;
    this.state.value = { windows, at: at + steps };
    this.lastGestureMs = Number.NEGATIVE_INFINITY;
    this.show(windows[at + steps]);
  }

  private push(window: Span, replacesLast: boolean): void {
    const { windows, at } = this.state.peek();
    if (sameSpan(windows[at], window)) return;
    const kept = [...windows.slice(0, replacesLast && at > 0 ? at : at + 1), window].slice(-DEPTH);
    this.state.value = { windows: kept, at: kept.length - 1 };
  }
}
