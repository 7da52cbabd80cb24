/** Every widget, by the `_kind` of its Python class. */

import "./core/base.css";
import type { MountView } from "./core/host";
import { profileView } from "./core/profile-view";
import { mountExplorer } from "./explorer";
import { mountChip, mountPlatform } from "./platform";
import { mountRoofline } from "./roofline";

// biome-ignore lint/suspicious/noExplicitAny: each view has its own kind of summary
export const VIEWS: Record<string, MountView<any>> = {
  explorer: profileView(mountExplorer),
  chip: mountChip,
  platform: profileView(mountPlatform),
  roofline: profileView(mountRoofline),
};
