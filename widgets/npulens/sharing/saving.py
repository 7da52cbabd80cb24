"""One view as a page: to a file, or in pieces for the browser to download."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from npulens.sharing.content import Saveable
from npulens.sharing.files import page_path, write_atomically
from npulens.sharing.page import Page
from npulens.sharing.recording import record
from npulens.sharing.redaction import Redactor

_PIECE_BYTES = 1_500_000


class PagePiece(TypedDict):
    file_name: str
    data: bytes
    is_last: bool


def save(view: Saveable, path: str | os.PathLike[str], *, redact: bool, max_mb: float) -> Path:
    target = page_path(path)
    _, html = _title_and_html(view, redact, max_mb)
    write_atomically(target, html)
    return target


def pieces(view: Saveable, *, redact: bool, max_mb: float) -> Iterator[PagePiece]:
    """The answers to the questions of `js/sharing/save-button.ts`."""
    title, html = _title_and_html(view, redact, max_mb)
    file_name = f"{title.removesuffix('.gz').removesuffix('.json')}.html"
    for start in range(0, len(html), _PIECE_BYTES):
        stop = start + _PIECE_BYTES
        yield {"file_name": file_name, "data": html[start:stop], "is_last": stop >= len(html)}


def _title_and_html(view: Saveable, redact: bool, max_mb: float) -> tuple[str, bytes]:
    page = Page(max_mb)
    recordings = record([view], page.room_bytes)
    if redact:
        recordings = Redactor(recordings).recordings()
    title = recordings[0].title
    return title, page.html(recordings, title)
