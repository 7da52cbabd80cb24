"""Ascend chips: their figures, where those come from, and which chip ran a profile."""
