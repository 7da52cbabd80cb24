"""One module per format, all producing a `Profile`."""
