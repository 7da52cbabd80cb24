/** A signal that holds the answer to whatever a panel's state now asks. */

import { type ReadonlySignal, signal, untracked } from "@preact/signals-core";
import { watch } from "./lifetime";

/** Handles a failed question. Its source has already put the cause in `trouble`. */
export function reportedBySource(): null {
  return null;
}

/** Null while the answer is awaited. A late answer to an earlier question is dropped. */
export function latestAnswer<T>(
  lifetime: AbortSignal,
  ask: () => Promise<T> | null,
): ReadonlySignal<T | null> {
  const answer = signal<T | null>(null);
  let latest: Promise<T> | null = null;
  watch(lifetime, () => {
    const pending = ask();
    latest = pending;
    untracked(() => {
      answer.value = null;
    });
    void pending?.then((value) => {
      if (latest === pending) answer.value = value;
    }, reportedBySource);
  });
  return answer;
}
