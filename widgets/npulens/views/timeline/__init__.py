"""The flame timeline."""
