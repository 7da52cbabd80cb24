"""What every npulens widget shares: the bundle, and the answering of requests."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias
from uuid import uuid4

import anywidget
import ipywidgets
import traitlets
from IPython.display import publish_display_data

from npulens.errors import InputError
from npulens.views.core import wire
from npulens.views.core.page_limit import DEFAULT_MAX_MB
from npulens.views.core.reruns import note_cell
from npulens.views.core.snapshot import SPARE, Snapshot, spare_html

if TYPE_CHECKING:
    from npulens.views.core.embedded import EmbeddedProfile

STATIC = Path(__file__).parents[2] / "static"
_BUNDLE = (STATIC / "widget.js").read_bytes()

Answers: TypeAlias = dict[str, Callable[..., object]]


class Source(Protocol):
    def summary(self) -> dict[str, object]: ...

    def answers(self) -> Answers:
        """The function that answers each question. The question's arguments are its keywords."""


class View(anywidget.AnyWidget):
    """A widget whose first picture is a trait, and which asks its source for anything more."""

    _esm = STATIC / "loader.js"
    _css = STATIC / "widget.css"
    _bundle = traitlets.Bytes(_BUNDLE).tag(sync=True)
    _bundle_digest = traitlets.Unicode(sha256(_BUNDLE).hexdigest()).tag(sync=True)
    # A key of `VIEWS` in js/views.ts.
    _kind = traitlets.Unicode().tag(sync=True)
    _summary = traitlets.Bytes().tag(sync=True)
    # anywidget does not tell the browser's code the id of its model.
    _id = traitlets.Unicode().tag(sync=True)
    # The panels' options, by js/core/options.ts.
    _options = traitlets.Dict().tag(sync=True)

    def __init__(self, source: Source, **state: object) -> None:
        own_id = uuid4().hex
        summary = wire.encode(source.summary())
        super().__init__(model_id=own_id, _id=own_id, _summary=summary, **state)
        self._source = source
        self._download: Iterator[dict[str, object]] = iter(())
        # Widgets that exist only for this one, such as its links.
        self._companions: list[ipywidgets.Widget] = [self.layout]
        self.on_msg(self._reply)
        note_cell(self)

    @property
    def model_id(self) -> str:
        """Outlives `close`. A box that holds a view with no id stops a page reload for all."""
        return self._id

    def close(self) -> None:
        """Remove the view from the page and let go of its data."""
        for companion in self.__dict__.pop("_companions", []):
            companion.close()
        super().close()
        # IPython's output history may keep the closed view itself for good.
        for name in ("_source", "profile", "matches", "_with_hidden"):
            self.__dict__.pop(name, None)
        self._summary = b""

    def save(
        self, path: str | os.PathLike[str], *, redact: bool = False, max_mb: float = DEFAULT_MAX_MB
    ) -> Path:
        """Write this view, as it is now, to one HTML file that needs no kernel and no network.

        `redact` removes directories, user names and host names from all of it. A profile that
        would take more than `max_mb` megabytes is thinned, and the page says how.
        """
        if self.comm is None:
            raise InputError("This view is closed, and has let go of its data. Make it again.")
        saved: Path = _saving().save(self, path, redact=redact, max_mb=max_mb)
        return saved

    def _title(self) -> str:
        """What a saved page and a snapshot call this view."""
        return type(self).__name__

    def _foreseen_questions(self) -> Iterable[tuple[str, dict[str, object]]]:
        """Questions with arguments whose answers a saved page should hold."""
        return ()

    def _embedded(self) -> Sequence["EmbeddedProfile"]:
        """Profiles inside this view, whose slices a saved page should hold."""
        return ()

    def _snapshot(self) -> Snapshot:
        return Snapshot()

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
        note_cell(self)
        bundle = super()._repr_mimebundle_(**options)
        if bundle:
            bundle[0]["text/html"] = self._snapshot().html(self._title())
        return bundle

    def _ipython_display_(self) -> None:
        if bundle := self._repr_mimebundle_():
            publish_display_data(*bundle)
            publish_display_data({"text/html": spare_html(bundle[0]["text/html"])}, {SPARE: True})

    def _piece_of_page(self, redact: bool, piece: int) -> dict[str, object]:
        if piece == 0:
            self._download = _saving().pieces(self, redact=redact, max_mb=DEFAULT_MAX_MB)
        return next(self._download)

    def _reply(self, _: object, request: dict[str, Any], _buffers: object) -> None:
        try:
            answers = self._source.answers() | {"page": self._piece_of_page}
            answer = wire.encode(answers[request["question"]](**request["arguments"]))
        except Exception as error:
            # The browser waits for every answer, so it must hear of a failure too.
            self.send({"id": request["id"], "error": f"{type(error).__name__}: {error}"})
            raise
        self.send({"id": request["id"]}, [answer])


def _saving() -> ModuleType:
    """Sharing lies above the views, so they reach it only when asked to save."""
    return import_module("npulens.sharing.saving")
