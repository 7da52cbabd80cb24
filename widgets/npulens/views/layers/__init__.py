"""The lane of layers in the timeline, and the Layers panel."""
