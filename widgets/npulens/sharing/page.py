"""One HTML file that holds views, their data and the code that draws them."""

import base64
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2

from npulens.bundles import STATIC
from npulens.errors import InputError
from npulens.sharing.parts import compress
from npulens.sharing.recording import Recording

_MB = 1_000_000
# For the title, and for parts that redaction makes a little longer.
_SPARE_BYTES = 4000
# Chromium otherwise parses plotly's nested modules again at each level.
_COMPILE_AT_ONCE = "//# allFunctionsCalledOnLoad\n"
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("npulens.sharing"), autoescape=True)


@dataclass(frozen=True)
class Page:
    """The frame around some recordings.

    `body` is a notebook's HTML, where recording N goes in each element with `data-saved-view=N`.
    Without one, the page is that of a single view.
    """

    max_mb: float
    body: str = ""
    needs_all_of_plotly: bool = False
    # What redaction took out.
    footnote: str = ""

    def __post_init__(self) -> None:
        if not 0 < self.max_mb < math.inf:
            raise InputError(f"A size limit is a number of megabytes above 0, not {self.max_mb}.")

    @property
    def room_bytes(self) -> int:
        """What the limit leaves for recordings."""
        return int(self.max_mb * _MB) - len(self._render([], "")) - _SPARE_BYTES

    def html(self, recordings: Sequence[Recording], title: str) -> bytes:
        html = self._render(recordings, title)
        if len(html) > self.max_mb * _MB:
            raise InputError(
                f"This page does not fit in {self.max_mb:g} MB, even thinned. "
                f"Allow it at least {math.ceil(len(html) / _MB * 10) / 10:g} MB."
            )
        return html

    def _render(self, recordings: Sequence[Recording], title: str) -> bytes:
        parts = {"npulens-code": _code(self.needs_all_of_plotly)}

        def ids(named: dict[str, bytes]) -> dict[str, str]:
            named_ids = {name: _id_of(part) for name, part in named.items()}
            parts.update(zip(named_ids.values(), named.values(), strict=True))
            return named_ids

        # A linked trait is known by the number of the first view that shares it.
        first_holder: dict[tuple[str, str], int] = {}
        manifest = [
            {
                "kind": each.kind,
                "parts": ids(each.parts),
                "answers": ids(each.answers),
                "notes": each.notes,
                "follows": {
                    trait: first_holder.setdefault((trait, state_id), number)
                    for trait, state_id in each.state_ids.items()
                },
            }
            for number, each in enumerate(recordings)
        ]
        html = _TEMPLATES.get_template("page.html.j2").render(
            title=title,
            body=self.body,
            footnote=self.footnote,
            style=_static("page.css"),
            manifest=manifest,
            parts={name: base64.b64encode(part).decode() for name, part in parts.items()},
        )
        # A file's name may hold bytes that are not UTF-8.
        return html.encode(errors="replace")


@cache
def _code(needs_all_of_plotly: bool) -> bytes:
    # Slow to import, and every view imports this module.
    from plotly.offline import get_plotlyjs

    plotly = get_plotlyjs() if needs_all_of_plotly else _static("plotly.js")
    notices = "".join(f"// {line}\n" for line in _static("THIRD_PARTY_NOTICES.txt").splitlines())
    return compress(f"{_COMPILE_AT_ONCE}{notices}{plotly}\n;{_static('page.js')}".encode())


def _id_of(part: bytes) -> str:
    """Named by content, so that views share what they have in common."""
    return f"part-{hashlib.sha256(part).hexdigest()[:16]}"


def _static(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")
