"""The dependency graph of a profile, its critical path, and replays of it with changes."""
