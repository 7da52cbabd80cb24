"""Compute graphs: their model, their files, and the compiler passes that rewrite them."""
