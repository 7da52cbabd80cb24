"""The bytes of a file that may be gzipped, within the limits on size."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path

from npulens.errors import InputError

MAX_TEXT_BYTES = 64 << 30
# Real traces shrink 10 to 50 times. The ratio of a small file does not matter.
MAX_GZIP_RATIO = 250
_RATIO_FREE_BYTES = 128 << 20
_CHUNK_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"


def is_gzip(file: BufferedReader) -> bool:
    return file.peek(2).startswith(_GZIP_MAGIC)


class Unpacked:
    """A broken gzip stream ends early, like a cut-off file, and sets `gzip_error`."""

    def __init__(
        self, file: BufferedReader, on_progress: Callable[[int], object] = lambda _: None
    ) -> None:
        self.gzip_error: Exception | None = None
        self._file = file
        self._text = gzip.GzipFile(fileobj=file) if is_gzip(file) else file
        self._on_progress = on_progress
        self._file_bytes = self._text_bytes = 0

    def read(self, size: int) -> bytes:
        try:
            text = b"" if self.gzip_error else self._text.read1(size)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self.gzip_error = error
            return b""
        self._on_progress((position := self._file.tell()) - self._file_bytes)
        self._file_bytes = position
        self._text_bytes += len(text)
        if self._text_bytes > MAX_TEXT_BYTES:
            raise InputError(f"it unpacks to over the limit of {MAX_TEXT_BYTES >> 30} GiB")
        if self._text_bytes > max(_RATIO_FREE_BYTES, MAX_GZIP_RATIO * position):
            raise InputError(f"it unpacks to over the limit of {MAX_GZIP_RATIO} times its size")
        return text


def head_of(path: Path, size: int) -> bytes:
    head = b""
    with path.open("rb") as file:
        unpacked = Unpacked(file)
        while len(head) < size and (more := unpacked.read(size - len(head))):
            head += more
    return head


def whole_chunks(path: Path) -> Iterator[bytes]:
    """All of a file that is of no use in part."""
    with path.open("rb") as file:
        unpacked = Unpacked(file)
        try:
            while chunk := unpacked.read(_CHUNK_BYTES):
                yield chunk
        except InputError as error:
            raise InputError(f"{path} cannot be read: {error}.") from None
    if unpacked.gzip_error:
        raise InputError(f"{path} is a broken gzip ({unpacked.gzip_error}). Copy it again.")


def read_text(path: Path) -> str:
    try:
        return b"".join(whole_chunks(path)).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path} is not in the UTF-8 encoding (line {line:,}). It may be in GBK, which Excel "
            "saves on Chinese Windows. Save it as UTF-8; for a table, that is CSV UTF-8."
        ) from None
