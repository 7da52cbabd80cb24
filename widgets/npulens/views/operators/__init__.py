"""Statistics of ops and kernels."""
