/** The source of a view in a saved page: recorded answers first, then offline answerers. */

import { decode as decodePlain } from "@msgpack/msgpack";
import { signal } from "@preact/signals-core";
import type { Questions, Source } from "../core/source";
import { decode, snakeCased } from "../core/wire";
import { ANSWERERS } from "./answerers";
import { inflate } from "./parts";
import { type PackedSlices, SavedSlices } from "./slices";

/** The values of `parts` and `answers` are ids of elements. */
export interface Manifest {
  kind: string;
  parts: Record<string, string>;
  /** By the JSON of `[question, arguments]`. */
  answers: Record<string, string>;
  notes: string[];
  /** For each linked trait, the number of the first view that shares it. */
  follows: Record<string, number>;
}

// By element, so that the views of a notebook share them.
const decoded = new Map<string, Promise<unknown>>();
const tables = new Map<string, Promise<SavedSlices>>();

function once<T>(cache: Map<string, T>, key: string, make: () => T): T {
  const value = cache.get(key) ?? make();
  cache.set(key, value);
  return value;
}

/** An argument that is null is the same as one left out. */
function keyOf(question: string, args: object): string {
  const given = Object.entries(snakeCased(args)).filter(([, value]) => (value ?? null) !== null);
  return JSON.stringify([question, given.sort()]);
}

export class SavedView implements Source {
  readonly hasKernel = false;
  private readonly answers: Map<string, string>;

  constructor(
    private readonly manifest: Manifest,
    readonly trouble = signal<string | null>(null),
  ) {
    this.answers = new Map(
      Object.entries(manifest.answers).map(([json, id]) => [
        keyOf(...(JSON.parse(json) as [string, object])),
        id,
      ]),
    );
  }

  async ask<Q extends keyof Questions>(
    question: Q,
    args: Questions[Q][0],
  ): Promise<Questions[Q][1]> {
    const [recorded, answerer] = [this.answers.get(keyOf(question, args)), ANSWERERS[question]];
    this.trouble.value = null;
    try {
      if (recorded) return await this.read(recorded);
      if (answerer) return await answerer(args, this);
      throw new Error("This needs the notebook: the saved page does not hold it.");
    } catch (error) {
      this.trouble.value = (error as Error).message;
      throw error;
    }
  }

  /** The answers and parts whose names start with `name/`, as a view of their own. */
  within(name: string): SavedView {
    const own = (named: Record<string, string>, lead: string) =>
      Object.fromEntries(
        Object.entries(named)
          .filter(([key]) => key.startsWith(`${lead}${name}/`))
          .map(([key, id]) => [key.replace(`${name}/`, ""), id]),
      );
    const { parts, answers } = this.manifest;
    const manifest = { ...this.manifest, parts: own(parts, ""), answers: own(answers, '["') };
    return new SavedView(manifest, this.trouble);
  }

  has(part: string): boolean {
    return part in this.manifest.parts;
  }

  part<T>(name: string): Promise<T> {
    return this.read(this.manifest.parts[name]);
  }

  /** The profile's slices, unpacked when first needed. */
  slices(): Promise<SavedSlices> {
    const id = this.manifest.parts.slices;
    return once(tables, id, async () => new SavedSlices(decode<PackedSlices>(await inflate(id))));
  }

  /** As a notebook would have them, with their keys unchanged. */
  async traits(): Promise<Record<string, unknown>> {
    return decodePlain(await inflate(this.manifest.parts.traits)) as Record<string, unknown>;
  }

  private read<T>(id: string): Promise<T> {
    return once(decoded, id, () => inflate(id).then(decode)) as Promise<T>;
  }
}
