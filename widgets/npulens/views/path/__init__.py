"""The verdict and the critical path."""
