"""The limit on how deep JSON may nest. It is checked first, because parsers recurse."""

import re

import numpy as np

# Real traces nest under ten levels.
MAX_NESTING = 256

_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)


def nests_too_deep(text: bytes) -> bool:
    """Brackets in strings do not count, but strings are slow to find and seldom matter."""
    return _depth(text) > MAX_NESTING and _depth(_STRING.sub(b"", text)) > MAX_NESTING


def _depth(text: bytes) -> int:
    # Square brackets differ from braces in this one bit.
    folded = np.frombuffer(text, np.uint8) | 0x20
    opens = np.flatnonzero(folded == ord("{"))
    closed_before = np.flatnonzero(folded == ord("}")).searchsorted(opens)
    return int((np.arange(1, len(opens) + 1) - closed_before).max(initial=0))
