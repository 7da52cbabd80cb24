import type { ReadonlySignal } from "@preact/signals-core";
import type { Feature } from "./feature";
import type { Host } from "./host";
import type { Store } from "./store";
import type { Theme } from "./theme";

/** All that a panel is given. It fills `element` and stops when `lifetime` aborts. */
export interface PanelContext {
  store: Store;
  theme: ReadonlySignal<Theme>;
  bind: Host<unknown>["bind"];
  features: readonly Feature[];
  lifetime: AbortSignal;
}

export type Panel = (element: HTMLElement, context: PanelContext) => void;
