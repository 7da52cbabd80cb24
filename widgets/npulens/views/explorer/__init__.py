"""The timeline above its panels."""
