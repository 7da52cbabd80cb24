import type { Feature, Key } from "../core/feature";
import { pathOf } from "./model";
import { pathOverlay } from "./overlay";
import { pathStrip } from "./strip";
import { verdictLines } from "./verdict";
import "./path.css";

const KEYS: Key[] = [
  {
    help: [", .", "Back and forward on the critical path"],
    actions: {
      ",": (context) => pathOf(context).step(-1),
      ".": (context) => pathOf(context).step(1),
    },
  },
  {
    help: ["P", "Show or hide the critical path in the lanes"],
    actions: { p: (context) => pathOf(context).toggle() },
  },
];

export const pathFeature = {
  id: "path",
  header: { below: verdictLines },
  strip: pathStrip,
  overlay: pathOverlay,
  keys: KEYS,
} satisfies Feature;
