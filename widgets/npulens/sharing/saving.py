"""One view as a page: to a file, or in pieces for the browser to download."""

import os
from collections.abc import Iterator
from pathlib import Path

from npulens.sharing.files import page_path, write_atomically
from npulens.sharing.page import Page, room_for_data
from npulens.sharing.recording import record
from npulens.sharing.redaction import Redactor
from npulens.views.base import View

_PIECE_BYTES = 1_500_000


def save(view: View, path: str | os.PathLike[str], *, redact: bool, max_mb: float) -> Path:
    target = page_path(path)
    write_atomically(target, _page(view, redact, max_mb).html)
    return target


def pieces(view: View, *, redact: bool, max_mb: float) -> Iterator[dict[str, object]]:
    """The answers to the questions of `js/sharing/save-button.ts`."""
    page = _page(view, redact, max_mb)
    data = page.html.encode()
    file_name = f"{page.title.removesuffix('.gz').removesuffix('.json')}.html"
    for start in range(0, len(data), _PIECE_BYTES):
        stop = start + _PIECE_BYTES
        yield {"file_name": file_name, "data": data[start:stop], "is_last": stop >= len(data)}


def _page(view: View, redact: bool, max_mb: float) -> Page:
    recordings = record([view], room_for_data(max_mb))
    if redact:
        recordings = Redactor(recordings).recordings()
    page = Page(recordings, recordings[0].title)
    page.check_size(max_mb)
    return page
