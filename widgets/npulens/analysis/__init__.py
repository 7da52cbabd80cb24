"""Figures computed from profiles."""
