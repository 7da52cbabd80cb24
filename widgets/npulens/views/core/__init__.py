"""What every view is built on. It imports no feature."""
