"""The affinity matches."""
