"""What the step would take if the selection were faster."""
