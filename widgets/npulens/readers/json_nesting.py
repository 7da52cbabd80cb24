"""The limit on how deep JSON may nest. It is checked first, because parsers recurse."""

import re

import numpy as np

from npulens.errors import InputError

# Real traces nest under ten levels.
MAX_NESTING = 256

# Few enough bytes that their brackets can be counted in one byte.
_BLOCK_BYTES = 192
_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)


def check_nesting(text: bytes, where: str) -> None:
    if nests_too_deep(text):
        raise InputError(f"the JSON {where} nests past the limit of {MAX_NESTING} levels")


def nests_too_deep(text: bytes) -> bool:
    """Brackets in strings do not count, but strings are slow to find and seldom matter."""
    return (
        _depth_at_most(text, _BLOCK_BYTES) > MAX_NESTING
        and _depth_at_most(_STRING.sub(b"", text), 1) > MAX_NESTING
    )


def _depth_at_most(text: bytes, block_bytes: int) -> int:
    """The depth if each block opened all its brackets before it closed any."""
    padded = np.frombuffer(text + bytes(-len(text) % block_bytes), np.uint8)
    # Square brackets differ from braces in this one bit.
    blocks = (padded | 0x20).reshape(-1, block_bytes)
    opened, closed = (np.einsum("ij->i", (blocks == bracket).view(np.uint8)) for bracket in b"{}")
    return int(
        (np.cumsum(opened.astype(np.int32) - closed, dtype=np.int32) + closed).max(initial=0)
    )
