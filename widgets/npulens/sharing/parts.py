"""The unit of a page's data: a value that is compressed alone, and so can be opened alone."""

import gzip
import math

from npulens import wire

# The element around a part.
_WRAPPING_BYTES = 70
# A part's entry in the manifest. Each view that uses the part has one.
_ENTRY_BYTES = 70


def compress(data: bytes) -> bytes:
    """Equal data gives equal bytes, which a page then holds once."""
    return gzip.compress(data, compresslevel=6, mtime=0)


def pack(value: object) -> bytes:
    return compress(wire.encode(value))


def cost(*parts: bytes, views: int = 1) -> int:
    """The bytes that these parts add to a page, where they are base64."""
    own = sum(4 * math.ceil(len(part) / 3) + _WRAPPING_BYTES for part in set(parts))
    return own + _ENTRY_BYTES * len(parts) * views
