"""Finds where rules apply, and judges the fit. `ops` and `kernels` share what is here."""
