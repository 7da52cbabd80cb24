"""The tables of a profile, and the links between its slices."""
