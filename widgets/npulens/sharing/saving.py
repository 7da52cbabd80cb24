"""One view as a page: to a file, or in pieces for the browser to download."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from npulens.errors import printable
from npulens.sharing.content import Saveable
from npulens.sharing.files import page_path, write_atomically
from npulens.sharing.page import Page
from npulens.sharing.recording import Recording, record
from npulens.sharing.redaction import Redact, Redactor, words_of

_PIECE_BYTES = 1_500_000


class PagePiece(TypedDict):
    file_name: str
    data: bytes
    is_last: bool
    # What redaction took out. Empty without it.
    removed: str


def save(view: Saveable, path: str | os.PathLike[str], *, redact: Redact, max_mb: float) -> Path:
    target = page_path(path)
    _, html, removed = _render(view, redact, max_mb)
    write_atomically(target, html)
    if removed:
        print(printable(removed))
    return target


def pieces(view: Saveable, *, redact: Redact, max_mb: float) -> Iterator[PagePiece]:
    """The answers to the questions of `js/sharing/save-button.ts`."""
    recording, html, removed = _render(view, redact, max_mb)
    stem = f"npulens_{recording.kind}" if removed else recording.title
    file_name = f"{stem.removesuffix('.gz').removesuffix('.json')}.html"
    for start in range(0, len(html), _PIECE_BYTES):
        stop = start + _PIECE_BYTES
        yield PagePiece(
            file_name=file_name, data=html[start:stop], is_last=stop >= len(html), removed=removed
        )


def _render(view: Saveable, redact: Redact, max_mb: float) -> tuple[Recording, bytes, str]:
    words, page, removed = words_of(redact), Page(max_mb), ""
    [recording] = record([view], page.room_bytes)
    if words is not None:
        redactor = Redactor([recording], words)
        [recording] = redactor.recordings()
        page = replace(page, footnote=redactor.report(with_names=False))
        removed = redactor.report(with_names=True)
    return recording, page.html([recording], recording.title), removed
