"""What a view hands over to be saved. Sharing knows nothing else about the views."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import polars as pl

from npulens.model.profile import Profile
from npulens.model.tables import Ints

# In the metadata of the output that shows a still picture when its view cannot be drawn.
FALLBACK = "npulens_fallback"


@dataclass(frozen=True, eq=False)
class ShownProfile:
    # None for the view's own profile, else the prefix of its questions.
    name: str | None
    profile: Profile
    # A thinned page keeps the detail of these three.
    window: tuple[int, int]
    selection: pl.DataFrame
    occurrences: pl.DataFrame
    row_of_slice: Ints
    # Each grouping's name and data, as `js/sharing/groupings.ts` reads them.
    groupings: Callable[[], dict[str, object]]
    # The answer to the `details` question.
    describe: Callable[..., object]


@dataclass(frozen=True)
class ViewContent:
    kind: str
    title: str
    summary: bytes
    traits: dict[str, object]
    # By trait. Linked views have the same id.
    state_ids: dict[str, str]
    # Each is a question, its arguments and its answer.
    answers: Iterable[tuple[str, dict[str, object], object]]
    profiles: Sequence[ShownProfile]
    # For redaction, beside what the profiles give: the names or paths of the captures and jobs on
    # show, and the names of ops, which may look like paths.
    sources: Iterable[str] = ()
    op_names: Iterable[str] = ()


@runtime_checkable
class Saveable(Protocol):
    def _content(self) -> ViewContent: ...
