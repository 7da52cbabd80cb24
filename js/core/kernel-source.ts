/** Asks the notebook's kernel. */

import type { AnyModel } from "@anywidget/types";
import { signal } from "@preact/signals-core";
import type { Questions, Source } from "./source";
import { decode, snakeCased } from "./wire";

const PATIENCE_MS = 2500;
/** A request sent just as a page or a view opens is now and then never answered. */
const ASK_AGAIN_MS = [5_000, 30_000];
const SLOW = "The kernel is busy or has stopped. If it was restarted, run the cell again.";
const GONE = "It was restarted or shut down. Run the cell again.";

interface Reply {
  id: string;
  error?: string;
  /** The kernel is working on it in the background, and will reply again. */
  isUnderWay?: boolean;
}

export class KernelSource implements Source {
  readonly hasKernel = true;
  readonly trouble = signal<string | null>(null);
  private readonly waiting = new Map<string, (reply: Reply, buffers: DataView[]) => void>();
  // Every view of a widget hears every reply, so each needs ids of its own.
  private readonly prefix = Math.random().toString(36).slice(2);
  private asked = 0;
  /** By question. Its panel shows the cause, so only an answer to the same one clears it. */
  private readonly failures = new Map<string, string>();

  constructor(
    private readonly model: Pick<AnyModel, "on" | "send"> & {
      off(event: "msg:custom", listener: (reply: Reply, buffers: DataView[]) => void): void;
    },
    lifetime: AbortSignal,
  ) {
    const receive = (reply: Reply, buffers: DataView[]) =>
      this.waiting.get(reply.id)?.(reply, buffers);
    model.on("msg:custom", receive);
    lifetime.addEventListener("abort", () => model.off("msg:custom", receive));
  }

  ask<Q extends keyof Questions>(question: Q, args: Questions[Q][0]): Promise<Questions[Q][1]> {
    const id = `${this.prefix}-${this.asked++}`;
    const send = () => {
      try {
        this.model.send({ id, question, arguments: snakeCased(args) });
      } catch {
        // A restart or a shutdown has closed the widget's channel.
        this.waiting.get(id)?.({ id, error: GONE }, []);
      }
    };
    // Asking again for a piece of a saved page would skip one.
    const repeats = question === "page" ? [] : ASK_AGAIN_MS.map((ms) => setTimeout(send, ms));
    const timer = setTimeout(() => {
      this.trouble.value = SLOW;
    }, PATIENCE_MS);
    return new Promise((resolve, reject) => {
      this.waiting.set(id, ({ error, isUnderWay }, buffers) => {
        for (const pending of [timer, ...repeats]) clearTimeout(pending);
        if (isUnderWay) return;
        this.waiting.delete(id);
        this.failures.delete(question);
        if (error) this.failures.set(question, `The kernel could not answer. ${error}`);
        this.trouble.value = [...this.failures.values()].at(-1) ?? null;
        if (error) reject(new Error(error));
        else resolve(decode(buffers[0]));
      });
      send();
    });
  }
}
