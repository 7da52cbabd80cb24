"""Matches rules against the ops that a model called on the host."""
