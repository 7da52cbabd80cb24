"""Apart from the widgets, so that the command line can show it without loading them."""

DEFAULT_MAX_MB = 25
