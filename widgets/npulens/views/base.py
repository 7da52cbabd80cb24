"""What every npulens widget shares: the bundle, and the answering of requests."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import anywidget
import traitlets

from npulens.views import wire

STATIC = Path(__file__).parents[1] / "static"

Answers: TypeAlias = dict[str, Callable[..., object]]


class Source(Protocol):
    def summary(self) -> dict[str, object]: ...

    def answers(self) -> Answers:
        """The function that answers each question. The question's arguments are its keywords."""


class View(anywidget.AnyWidget):
    """A widget whose first picture is a trait, and which asks its source for anything more."""

    _esm = STATIC / "widget.js"
    _css = STATIC / "widget.css"
    # A key of `VIEWS` in js/views.ts.
    _kind = traitlets.Unicode().tag(sync=True)
    _summary = traitlets.Bytes().tag(sync=True)

    def __init__(self, source: Source, **state: object) -> None:
        super().__init__(_summary=wire.encode(source.summary()), **state)
        self._source = source
        self.on_msg(self._reply)

    def _reply(self, _: object, request: dict[str, Any], _buffers: object) -> None:
        try:
            answer = wire.encode(
                self._source.answers()[request["question"]](**request["arguments"])
            )
        except Exception as error:
            # The browser waits for every answer, so it must hear of a failure too.
            self.send({"id": request["id"], "error": f"{type(error).__name__}: {error}"})
            raise
        self.send({"id": request["id"]}, [answer])
