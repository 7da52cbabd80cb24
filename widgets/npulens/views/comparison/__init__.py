"""Two runs, before and after a change."""
