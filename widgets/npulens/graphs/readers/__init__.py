"""One module per graph format, all producing the same model."""
