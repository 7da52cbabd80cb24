/** A signal that holds the answer to whatever a panel's state now asks. */

import { type ReadonlySignal, signal, untracked } from "@preact/signals-core";
import { watch } from "./lifetime";
import type { PanelContext } from "./panel";
import type { Source } from "./source";

/** Handles a failed question. Its source has already put the cause in `trouble`. */
export function reportedBySource(): null {
  return null;
}

/** What to show in place of an answer: why none is coming, or else that it is awaited. */
export function whileWaiting(source: Source, text = "Loading…"): string {
  return source.trouble.value ?? text;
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

/** For slow questions. Of those that come up while one is under way, only the last is asked. */
export function oneAtATime<T>(): (ask: () => Promise<T>) => Promise<T | null> {
  let underWay: Promise<unknown> = Promise.resolve();
  let latest: unknown;
  return (ask) => {
    latest = ask;
    const answer = underWay.then(() => (latest === ask ? ask() : null));
    underWay = answer.catch(reportedBySource);
    return answer;
  };
}

/**
 * For a header or an overlay. The kernel answers in turn, so a slow question that is asked at once
 * would hold up the timeline's own.
 */
export function answerAfterFirstPicture<T>(
  { store, lifetime }: PanelContext,
  ask: () => Promise<T> | null,
): ReadonlySignal<T | null> {
  return latestAnswer(lifetime, () => (store.hasPainted.value ? ask() : null));
}
