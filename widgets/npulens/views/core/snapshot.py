"""The still picture and short table that stand in for a view where no script can run.

They use only `img`, `table` and text elements, which notebook viewers' sanitisers keep.
"""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Literal

WIDTH_PX = 900
TEXT_COLOR, MUTED_COLOR, LINE_COLOR = "#1f2530", "#5f6877", "#d8dce3"
SERIES_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")

# Twice over, as base64 and with the table, this keeps a view's outputs under 200 KB.
_MOST_SVG_BYTES = 64_000
MOST_ROWS, _MOST_NOTES, _MOST_LETTERS = 8, 4, 200
_MOST_LEAD_LETTERS = 400
_LETTER_PX = 6.2
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")

_OUTPUT = ".jp-OutputArea-child"
# A view, or a box that may not have shown its views yet.
_DRAWN = ".npulens, .widget-container"
# Until JupyterLab draws a widget, its output holds only text: "Loading widget...", and then, with
# the class jupyter-widgets, "model not found".
_UNDRAWN = f"{_OUTPUT}:not(:has(.jp-OutputArea-output *))"
_FALLBACK_STYLE = (
    f"{_OUTPUT}:not(:has({_DRAWN}, .jp-RenderedHTML)) + * .npl-fallback,"
    f"{_UNDRAWN}:has(> .jupyter-widgets) + * .npl-kernel-gone {{ display: block !important }}"
    f"{_UNDRAWN}:has(+ * .npl-fallback) {{ display: none }}"
)


class Picture:
    """An SVG drawing in pixels, on white. Past its size limit it drops shapes, and says so."""

    def __init__(self, height_px: float, width_px: float = WIDTH_PX) -> None:
        self.width_px, self.height_px = width_px, height_px
        self._shapes: list[str] = []
        self._bytes = 0

    def path(self, outline: str, *, fill: str = "none", stroke: str = "none") -> None:
        self._add(f'<path d="{outline}" fill="{fill}" stroke="{stroke}"/>')

    def box(
        self, x: float, y: float, width: float, height: float, fill: str, stroke: str = "none"
    ) -> None:
        self.path(
            f"M{x:.1f} {y:.1f}h{width:.1f}v{height:.1f}h{-width:.1f}z", fill=fill, stroke=stroke
        )

    def line(self, points: Sequence[tuple[float, float]], color: str = LINE_COLOR) -> None:
        self.path("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points), stroke=color)

    def dot(self, x: float, y: float, radius: float, fill: str) -> None:
        self._add(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{fill}"/>')

    def text(
        self,
        x: float,
        y: float,
        text: str,
        *,
        room_px: float = WIDTH_PX,
        anchor: Literal["start", "middle", "end"] = "start",
        color: str = TEXT_COLOR,
    ) -> None:
        """Centred on `y`, and cut to about `room_px`."""
        shown = _literal(text, int(room_px / _LETTER_PX))
        place = f'x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}"'
        self._add(f'<text {place} fill="{color}">{shown}</text>')

    def svg(self) -> str:
        cut = '<text x="4" y="12">Too large to draw in full</text>' * (
            self._bytes > _MOST_SVG_BYTES
        )
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width_px:.0f}" '
            f'height="{self.height_px:.0f}" font-family="Arial,sans-serif" font-size="11">'
            f'<rect width="100%" height="100%" fill="#fff"/>{"".join(self._shapes)}{cut}</svg>'
        )

    def _add(self, shape: str) -> None:
        self._bytes += len(shape.encode())
        if self._bytes <= _MOST_SVG_BYTES:
            self._shapes.append(shape)


@dataclass(frozen=True)
class Snapshot:
    """`rows` are the top findings, already formatted, each by column heading. Any text is safe."""

    picture: Picture | None = None
    rows: Sequence[dict[str, str]] = field(default_factory=list)
    notes: Sequence[str] = ()
    # One sentence that comes before all else.
    lead: str | None = None
    # True while it leaves out what a question in the background will bring.
    is_partial: bool = False

    def html(self, title: str) -> str:
        pieces = [f"<p><b>{_literal(title)}</b> (a still picture; run the cell to explore)</p>"]
        if self.lead:
            pieces.append(f"<p><b>{_literal(self.lead, _MOST_LEAD_LETTERS)}</b></p>")
        pieces += [f"<p><i>{_prose(note)}</i></p>" for note in self.notes[:_MOST_NOTES]]
        if self.picture:
            data = base64.b64encode(self.picture.svg().encode()).decode()
            pieces.append(f'<img alt="{_literal(title)}" src="data:image/svg+xml;base64,{data}">')
        if self.rows:
            head = "".join(f"<th>{_literal(heading)}</th>" for heading in self.rows[0])
            body = "".join(
                f"<tr>{''.join(f'<td>{_prose(cell)}</td>' for cell in row.values())}</tr>"
                for row in self.rows[:MOST_ROWS]
            )
            pieces.append(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>")
        # MathJax would read the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(pieces)}</div>'


def fallback_html(html: str) -> str:
    """A snapshot that shows only under a widget that JupyterLab has not drawn.

    Reopening a trusted notebook without its kernel gives an error, never the widget's own HTML.
    """
    # A sanitiser may drop either way of hiding it.
    hidden = 'hidden style="display:none"'
    notice = "The kernel that made this view was restarted or shut down. Run the cell again."
    return (
        f'<div class="npl-fallback" {hidden}><style>{_FALLBACK_STYLE}</style>'
        f'<p class="npl-kernel-gone" {hidden}><b>{notice}</b></p>{html}</div>'
    )


def late_html(html: str) -> str:
    """What completes a partial snapshot. It is hidden only under a view that is drawn."""
    style = f"{_OUTPUT}:has({_DRAWN}) ~ * .npl-late {{ display: none }}"
    return f'<div class="npl-late"><style>{style}</style>{html}</div>'


def without_directories(text: str) -> str:
    """A notebook travels, and its author may not expect a picture to carry paths."""
    return re.sub(r"^.*[/\\](?=[^/\\]+\.py\b)", "", text)


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", _literal(text))


def _literal(text: str, most_letters: int = _MOST_LETTERS) -> str:
    shown = text if len(text) <= most_letters else f"{text[: max(most_letters - 1, 0)]}…"
    return escape(_NOT_IN_XML.sub(" ", shown))
