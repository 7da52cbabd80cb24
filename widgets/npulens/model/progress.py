"""Whether anyone would see a progress bar."""

import sys
from typing import TextIO


def has_live_stderr() -> bool:
    """True in a terminal or a notebook. In a log or a pipe, a bar's redraws are only litter."""
    return _is_notebook() or (sys.stderr is not None and sys.stderr.isatty())


def bar_stream() -> TextIO:
    """A notebook shows stderr in red, so a cleared bar there looks like an error with no text."""
    return sys.stdout if _is_notebook() else sys.stderr


def _is_notebook() -> bool:
    return type(sys.stderr).__module__.startswith(("ipykernel.", "marimo."))
