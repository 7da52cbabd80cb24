"""One HTML file that holds views, their data and the code that draws them."""

import base64
import hashlib
import math
from collections.abc import Sequence

import jinja2

from npulens.errors import InputError
from npulens.sharing.parts import compress, cost
from npulens.sharing.recording import Recording
from npulens.views.base import STATIC

_MB = 1_000_000
# The template, and the manifest but for its entries of parts.
_FRAME_BYTES = 6000
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("npulens.sharing"), autoescape=True)


class Page:
    """Recordings, and the HTML around them. View N goes in the element with `data-saved-view=N`."""

    def __init__(self, recordings: Sequence[Recording], title: str, body: str = "") -> None:
        parts: dict[str, bytes] = {}

        def ids(named: dict[str, bytes]) -> dict[str, str]:
            named_ids = {name: _id_of(part) for name, part in named.items()}
            parts.update(zip(named_ids.values(), named.values(), strict=True))
            return named_ids

        manifest = [
            {"kind": r.kind, "parts": ids(r.parts), "answers": ids(r.answers), "notes": r.notes}
            for r in recordings
        ]
        parts["npulens-code"] = _code()
        self.title = title
        self.html = _TEMPLATES.get_template("page.html.j2").render(
            title=title,
            body=body,
            style=_style(),
            manifest=manifest,
            parts={name: base64.b64encode(part).decode() for name, part in parts.items()},
        )

    def check_size(self, max_mb: float) -> None:
        size_mb = len(self.html.encode()) / _MB
        if size_mb > max_mb:
            raise InputError(
                f"This page does not fit in {max_mb:g} MB, even thinned. "
                f"Allow it at least {math.ceil(size_mb * 10) / 10:g} MB."
            )


def room_for_data(max_mb: float) -> int:
    if not 0 < max_mb < math.inf:
        raise InputError(f"The size limit must be a positive number of megabytes, not {max_mb}.")
    return int(max_mb * _MB) - cost(_code()) - len(_style()) - _FRAME_BYTES


def _id_of(part: bytes) -> str:
    """Named by content, so that views share what they have in common."""
    return f"part-{hashlib.sha256(part).hexdigest()[:16]}"


def _code() -> bytes:
    return compress((STATIC / "page.js").read_bytes())


def _style() -> str:
    return (STATIC / "page.css").read_text(encoding="utf-8")
