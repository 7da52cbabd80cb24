/** What a what-if can be asked about, and what to call it. */

import { formatDuration, listName, plural, shortApi } from "../core/format";
import type { Query } from "../core/search";
import { lengthNs } from "../core/span";
import type { Selection, Store } from "../core/store";

export type Picked = Selection | Query;

export function nameOf({ focus, matches }: Store, picked: Picked): string {
  switch (picked.kind) {
    case "range":
      return `all work in this ${formatDuration(lengthNs(picked))}`;
    case "group":
      return `every ${listName(picked.label)}`;
    case "text":
    case "regex":
      return `every hit of “${picked.text}”`;
    case "marked":
      return "the highlighted slices";
  }
  if (!focus.value) return "the selection";
  const kernels = focus.value.records.some(({ kernelCount }) => kernelCount);
  const count = picked.kind === "slices" ? picked.ids.length : 1;
  const name =
    picked.kind === "match"
      ? `this ${shortApi(matches.at(picked.index).api)} match`
      : count > 1
        ? `these ${plural(count, "slice")}`
        : listName(focus.value.selected[0].name);
  const isLauncher = kernels && focus.value.launched.length;
  return isLauncher ? `${name} and ${count > 1 ? "their" : "its"} kernels` : name;
}
