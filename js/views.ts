/** Every widget, by the `_kind` of its Python class. */

import "./core/base.css";
import type { MountView } from "./core/host";
import { profileView } from "./core/profile-view";
import { mountExplorer } from "./explorer";

// biome-ignore lint/suspicious/noExplicitAny: each view has its own kind of summary
export const VIEWS: Record<string, MountView<any>> = {
  explorer: profileView(mountExplorer),
};
