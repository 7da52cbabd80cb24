"""Finding slices."""
