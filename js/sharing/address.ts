/** Keeps the traits of a saved page's views and the fragment of its URL equal. */

import { untracked } from "@preact/signals-core";
import { like } from "../core/checks";
import type { Binding } from "../core/host";
import { watch } from "../core/lifetime";
import { formatFragment, parseFragment } from "./fragment";

// Browsers refuse a page that rewrites its address many times a second.
const QUIET_MS = 150;
// A selection of thousands of slices would make a link that nothing passes on.
const LONGEST_FIELD = 8000;

export class Address {
  /** The JSON of each trait that differs from what was saved. */
  private fields = new Map<string, string>();
  private readonly bindings: { field: string; apply: () => void }[] = [];
  private readonly notice = document.createElement("div");
  private readonly complaints = new Set<string>();
  private knownHash = "";
  private linkedView: number | undefined;
  private timer: ReturnType<typeof setTimeout> | undefined;

  /** `viewOfField` numbers the view that each field belongs to. */
  constructor(
    private readonly viewOfField: Map<string, number>,
    private readonly lifetime: AbortSignal,
  ) {
    Object.assign(this.notice, { className: "npl-page-note", role: "alert" });
    this.follow();
    const go = () => this.follow() && this.scrollToView();
    addEventListener("hashchange", go, { signal: lifetime });
  }

  scrollToView(): void {
    document
      .querySelector(`.npl-notebook [data-saved-view="${this.linkedView}"]`)
      ?.scrollIntoView();
  }

  /** States that are bound to one field follow each other. */
  bind<T>(field: string, saved: unknown, state: Binding<T>): void {
    const [savedJson, fits] = [JSON.stringify(saved), state.fits ?? like(saved)];
    const write = (value: unknown) =>
      JSON.stringify(value) !== JSON.stringify(state.read()) && state.write(value as T);
    const apply = async () => {
      const json = this.fields.get(field);
      try {
        const value = json === undefined ? saved : JSON.parse(json);
        if (json !== undefined && json !== savedJson && !fits(value)) throw new TypeError(field);
        // A view may find out only later that a value is no good.
        await write(value);
      } catch {
        write(saved);
        this.complain(`the value of "${field}" does not fit this page`);
      }
    };
    this.bindings.push({ field, apply });
    untracked(apply);
    watch(this.lifetime, () => {
      const json = JSON.stringify(state.read());
      if (json === (this.fields.get(field) ?? savedJson)) return;
      this.fields.delete(field);
      if (json !== savedJson) this.fields.set(field, json);
      for (const other of this.bindings) if (other.field === field) untracked(other.apply);
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.publish(), QUIET_MS);
    });
  }

  private publish(): void {
    // A link has just been followed, and its `hashchange` is still to come.
    if (location.hash !== this.knownHash) return;
    const short = [...this.fields].filter(([, json]) => json.length <= LONGEST_FIELD);
    history.replaceState(null, "", formatFragment(new Map(short)));
    this.knownHash = location.hash;
  }

  /** Whether the address holds a state. */
  private follow(): boolean {
    this.notice.remove();
    this.complaints.clear();
    this.knownHash = location.hash;
    try {
      const fields = parseFragment(location.hash);
      if (!fields) return false;
      for (const field of fields.keys()) {
        if (this.viewOfField.has(field)) continue;
        fields.delete(field);
        this.complain(`this page has no field "${field}"`);
      }
      // A link's last field is that of the view that its sender used last.
      this.linkedView = this.viewOfField.get([...fields.keys()].at(-1) ?? "");
      for (const { apply } of this.bindings) {
        // Applying one trait may move another, which must not displace the link's own value.
        this.fields = new Map(fields);
        apply();
      }
      this.fields = fields;
    } catch (error) {
      this.complain((error as Error).message);
    }
    return true;
  }

  private complain(reason: string): void {
    this.complaints.add(reason);
    this.notice.textContent = `Part of this link was ignored: ${[...this.complaints].join("; ")}.`;
    document.body.prepend(this.notice);
  }
}
