"""Widgets, and the data that they send to the browser."""
