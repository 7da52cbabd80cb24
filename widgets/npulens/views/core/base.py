"""What every npulens widget shares: its models, the answering of questions, and saving."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol
from uuid import uuid4

import anywidget
import traitlets
from IPython.display import publish_display_data

from npulens import wire
from npulens.bundles import STATIC
from npulens.errors import InputError
from npulens.sharing import saving
from npulens.sharing.content import FALLBACK, ShownProfile, ViewContent
from npulens.sharing.page_limit import DEFAULT_MAX_MB
from npulens.sharing.redaction import Redact
from npulens.views.core.models import Connection, bundle
from npulens.views.core.outputs import picture_boxes, publish
from npulens.views.core.questions import Answers, BackgroundAnswer, Questions, Requests
from npulens.views.core.reruns import note_cell
from npulens.views.core.snapshot import Snapshot, late_html

# These never change. The browser's code reads all other synchronised traits from a `State`.
_FIXED_TRAITS = {"_kind", "_bundle", "_state", "_esm", "_css", "_anywidget_id"}

VIEW_QUESTIONS = Questions()
_BACKGROUND = ThreadPoolExecutor(max_workers=1, thread_name_prefix="npulens")


class Source(Protocol):
    def summary(self) -> dict[str, object]:
        """All that the first picture needs."""

    def answers(self) -> Answers:
        """The function that answers each question. The question's arguments are its keywords."""

    def recorded(self) -> Requests:
        """What a saved page holds the answers to."""


class View(anywidget.AnyWidget):
    """A widget that arrives with its first picture, and asks its source for anything more."""

    _esm = STATIC / "loader.js"
    _css = STATIC / "widget.css"
    # A key of `VIEWS` in js/views.ts.
    _kind = traitlets.Unicode().tag(sync=True)
    _bundle = traitlets.Unicode().tag(sync=True)
    _state = traitlets.Unicode().tag(sync=True)
    # The panels' options, by js/core/options.ts.
    _options = traitlets.Dict().tag(sync=True)

    def __init__(self, source: Source, **state: object) -> None:
        self._id = uuid4().hex
        self._source = source
        self._owes_snapshot = False
        self._download: Iterator[saving.PagePiece] = iter(())
        for name, value in state.items():
            self.set_trait(name, value)
        self._connection = Connection(self, self._state_names(), wire.encode(source.summary()))
        own_state = self._connection.own
        own_state.on_msg(self._reply)
        super().__init__(model_id=self._id, _bundle=bundle().reference, _state=own_state.reference)
        note_cell(self)
        picture_boxes()

    def _state_names(self) -> list[str]:
        inherited = anywidget.AnyWidget.class_trait_names()
        return sorted(set(self.trait_names(sync=True)) - _FIXED_TRAITS - set(inherited))

    @traitlets.default("keys")
    def _own_model_keys(self) -> list[str]:
        """Public traits are on the view's own model as well, for `ipywidgets.jslink`."""
        private = {name for name in self._state_names() if name.startswith("_")}
        return sorted(set(self.trait_names(sync=True)) - private)

    @property
    def _summary(self) -> bytes:
        return self._connection.summary.data

    @property
    def model_id(self) -> str:
        """Outlives `close`. A box that holds a view with no id stops a page reload for all."""
        return self._id

    def close(self) -> None:
        """Remove the view from the page and let go of its data."""
        super().close()
        if connection := self.__dict__.pop("_connection", None):
            connection.own.on_msg(self._reply, remove=True)
            connection.close()
            self.layout.close()
        # IPython's output history may keep the closed view itself for good.
        for name in ("_source", "_download", "profile", "matches"):
            self.__dict__.pop(name, None)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        redact: Redact = False,
        max_mb: float = DEFAULT_MAX_MB,
    ) -> Path:
        """Write this view, as it is now, to one HTML file that needs no kernel and no network.

        `redact=True` removes directories and the names of users, hosts and runs from all of it, and
        prints what it removed. A list of words in place of True removes those too. A profile that
        would take more than `max_mb` megabytes is thinned, and the page says how.
        """
        self._require_open()
        return saving.save(self, path, redact=redact, max_mb=max_mb)

    def _require_open(self) -> None:
        if self.comm is None:
            raise InputError("This view is closed, and has let go of its data. Make it again.")

    def _title(self) -> str:
        """What a saved page and a snapshot call this view."""
        return type(self).__name__

    def _shown_profiles(self) -> Sequence[ShownProfile]:
        """The profiles whose slices a saved page should hold."""
        return ()

    def _sources(self) -> Iterable[str]:
        """The names or paths of any other captures and jobs on show, for redaction to remove."""
        return ()

    def _op_names(self) -> Iterable[str]:
        """Any other names of ops, which redaction must not take for paths."""
        return ()

    def _snapshot(self) -> Snapshot:
        return Snapshot()

    def _content(self) -> ViewContent:
        # First, because a view may answer for a profile inside it only once it has read that.
        profiles = self._shown_profiles()
        answers, states = self._source.answers(), self._connection.states
        return ViewContent(
            kind=self._kind,
            title=self._title(),
            summary=self._summary,
            traits={name: getattr(self, name) for name in states},
            state_ids={name: state.model_id for name, state in states.items()},
            answers=(
                (question, arguments, answers[question](**arguments))
                for question, arguments in self._source.recorded()
            ),
            profiles=profiles,
            sources=self._sources(),
            op_names=self._op_names(),
        )

    def _still_html(self) -> str:
        note_cell(self)
        snapshot = self._snapshot()
        self._owes_snapshot = snapshot.is_partial
        return snapshot.html(self._title())

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
        formats = super()._repr_mimebundle_(**options)
        if formats:
            formats[0]["text/html"] = self._still_html()
        return formats

    def _ipython_display_(self, text: str | None = None) -> None:
        """`text` is what a terminal prints, in place of the view's `repr`."""
        if formats := self._repr_mimebundle_():
            data, metadata = formats
            publish(data | {"text/plain": text or repr(self)}, metadata, [self])

    def _reserve_late_output(self) -> None:
        if self._owes_snapshot:
            self._publish_late("", update=False)

    def _complete_snapshot(self) -> None:
        """In an output of its own, since updating the widget's would draw the view anew."""
        if self.comm and self._owes_snapshot and not (snapshot := self._snapshot()).is_partial:
            self._owes_snapshot = False
            rest = replace(snapshot, picture=None)
            self._publish_late(late_html(rest.html(self._title())), update=True)

    def _publish_late(self, html: str, *, update: bool) -> None:
        publish_display_data(
            {"text/html": html}, {FALLBACK: True}, transient={"display_id": self._id}, update=update
        )

    @VIEW_QUESTIONS.declare(name="page")
    def _piece_of_page(self, redact: bool | list[str], piece: int) -> saving.PagePiece:
        if piece == 0:
            self._download = saving.pieces(self, redact=redact, max_mb=DEFAULT_MAX_MB)
        return next(self._download)

    def _reply(self, _: object, request: dict[str, Any], _buffers: object) -> None:
        send = self._connection.own.send
        answers = self._source.answers() | VIEW_QUESTIONS.answers(self)
        if isinstance(answers.get(request["question"]), BackgroundAnswer):
            send({"id": request["id"], "isUnderWay": True})
            _BACKGROUND.submit(_answer, answers, request, send)
            if self._owes_snapshot:
                _BACKGROUND.submit(self._complete_snapshot)
        else:
            _answer(answers, request, send)


def _answer(answers: Answers, request: dict[str, Any], send: Callable[..., None]) -> None:
    try:
        answer = wire.encode(answers[request["question"]](**request["arguments"]))
    except Exception as error:
        # The browser waits for every answer, so it must hear of a failure too.
        send({"id": request["id"], "error": f"{type(error).__name__}: {error}"})
        raise
    send({"id": request["id"]}, [answer])
