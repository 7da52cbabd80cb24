"""What to change in a profiled model."""
