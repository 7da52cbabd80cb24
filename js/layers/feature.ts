import type { Feature } from "../core/feature";
import { mountLayers } from ".";
import { layerLane } from "./lane";
import "./layers.css";

export const layersFeature = {
  id: "layers",
  panel: { label: () => "Layers", mount: mountLayers, tall: true },
  strip: layerLane,
} satisfies Feature;
