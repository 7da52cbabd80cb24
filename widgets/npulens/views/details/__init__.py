"""What is recorded about the selection."""
