"""Finds the layers of a model in what it ran. `docs/layers.md` gives the rules."""
