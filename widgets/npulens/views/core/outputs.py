"""What a notebook stores for a view or a box of views: the widget, then its still pictures."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

import ipywidgets
from IPython.core.getipython import get_ipython
from IPython.display import publish_display_data

from npulens.sharing.content import FALLBACK
from npulens.views.core.snapshot import fallback_html


@runtime_checkable
class Pictured(Protocol):
    comm: object

    def _still_html(self) -> str: ...

    def _reserve_late_output(self) -> None: ...


def publish(data: dict[str, Any], metadata: dict[str, Any], views: Sequence[Pictured]) -> None:
    """`data` holds the widget, and as HTML the still pictures of these views."""
    publish_display_data(data, metadata)
    publish_display_data({"text/html": fallback_html(data["text/html"])}, {FALLBACK: True})
    for view in views:
        view._reserve_late_output()


def picture_boxes() -> None:
    """From now on, a box of widgets is stored with the still pictures of the views in it."""
    shell: Any = get_ipython()
    if shell:
        printers = shell.display_formatter.ipython_display_formatter.type_printers
        printers.setdefault(ipywidgets.Box, _display_box)


def _display_box(box: ipywidgets.Box) -> None:
    if hasattr(box, "_ipython_display_"):
        box._ipython_display_()
    elif views := list(dict.fromkeys(_views_in(box))):
        html = "".join(view._still_html() for view in views)
        publish(box._repr_mimebundle_() | {"text/html": html}, {}, views)
    else:
        # IPython then displays it as usual.
        raise NotImplementedError


def _views_in(widget: ipywidgets.Widget) -> Iterator[Pictured]:
    if isinstance(widget, ipywidgets.Box):
        for child in widget.children:
            yield from _views_in(child)
    elif isinstance(widget, Pictured) and widget.comm:
        yield widget
