"""Time by call path."""
