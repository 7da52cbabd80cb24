"""A place in a stream of bytes, from which to look ahead."""

import re
from collections.abc import Callable, Iterator

SHORT_VIEW_BYTES = 1024


class Cursor:
    def __init__(self, read: Callable[[int], bytes], read_bytes: int) -> None:
        self._read = read
        self._read_bytes = read_bytes
        self._buffer = b""
        self._at = 0
        self._dropped_bytes = 0

    @property
    def offset(self) -> int:
        return self._dropped_bytes + self._at

    def advance(self, count: int) -> None:
        """Move past bytes that have been looked at."""
        self._at += count

    def skip(self, pattern: re.Pattern[bytes]) -> bytes:
        """Move past a short match at this place, and give it."""
        match = pattern.match(self.peek(SHORT_VIEW_BYTES))
        skipped = match[0] if match else b""
        self._at += len(skipped)
        return skipped

    def peek(self, size: int) -> bytes:
        """The next `size` bytes, or all that are left."""
        if (missing := size - len(self._buffer) + self._at) > 0:
            chunks = [self._buffer[self._at :]]
            while missing > 0 and (more := self._read(self._read_bytes)):
                chunks.append(more)
                missing -= len(more)
            if len(chunks) > 1:
                self._dropped_bytes += self._at
                self._buffer, self._at = b"".join(chunks), 0
        return self._buffer[self._at : self._at + size]

    def growing_views(self, limit: int) -> Iterator[bytes]:
        """Ever longer views from this place, ending at the limit or the end of the file."""
        size = SHORT_VIEW_BYTES
        while len(text := self.peek(min(size, limit))) == size < limit:
            yield text
            size *= 4
        yield text
