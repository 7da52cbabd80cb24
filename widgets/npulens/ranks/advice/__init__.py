"""What to change in a job, and what limits it."""
