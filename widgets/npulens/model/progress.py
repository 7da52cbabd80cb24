"""Whether anyone would see a progress bar."""

import sys


def has_live_stderr() -> bool:
    """True in a terminal or a notebook. In a log or a pipe, a bar's redraws are only litter."""
    is_notebook = type(sys.stderr).__module__.startswith(("ipykernel.", "marimo."))
    return is_notebook or (sys.stderr is not None and sys.stderr.isatty())
