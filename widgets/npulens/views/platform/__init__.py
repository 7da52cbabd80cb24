"""The chip inspector."""
