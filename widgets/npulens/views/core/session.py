"""What the linked views of one profile have in common, and the questions that they may ask."""

from collections.abc import Callable
from typing import Annotated, TypeAlias

import numpy as np
import polars as pl

from npulens.model.profile import Profile
from npulens.model.tables import Ints
from npulens.sharing.content import ShownProfile
from npulens.views.core.chip_choice import AvailableChips
from npulens.views.core.groupings import NAMES
from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.questions import Answers, Questions, Requests, TypeScript

Summary: TypeAlias = Annotated[dict[str, object], TypeScript("core/source", "Summary")]
SummaryPart: TypeAlias = Callable[[ProfileData], dict[str, object]]

# Each feature's `questions.py` adds to these two. `views/__init__.py` lists the features.
PROFILE_QUESTIONS = Questions()
_summary_parts: list[SummaryPart] = []

question = PROFILE_QUESTIONS.declare


def in_summary(part: SummaryPart) -> SummaryPart:
    """Add fields to what every view of a profile is sent at once. The first picture waits."""
    _summary_parts.append(part)
    return part


class Session:
    """The source of a profile's views. What the browser knows of their state is in a `State`."""

    def __init__(self, data: ProfileData) -> None:
        self.data = data
        self.chips = AvailableChips(data.identification)
        # The ids last given to `highlight`.
        self.marked: Ints = np.empty(0, np.int64)
        self.derived: dict[object, object] = {}

    @property
    def profile(self) -> Profile:
        return self.data.profile

    def with_data(self, data: ProfileData) -> "Session":
        """The same state under other rules."""
        session = Session(data)
        session.chips, session.marked = self.chips, self.marked
        return session

    @question(recorded=True)
    def summary(self) -> Summary:
        return _summary(self.data)

    def answers(self) -> Answers:
        return PROFILE_QUESTIONS.answers(self)

    def recorded(self) -> Requests:
        return PROFILE_QUESTIONS.recorded(self)

    def shown(
        self, name: str | None, window: tuple[int, int], selection: pl.DataFrame
    ) -> ShownProfile:
        """The profile as a saved page takes it."""
        data = self.data
        return ShownProfile(
            name=name,
            profile=data.profile,
            window=window,
            selection=selection,
            occurrences=data.occurrences,
            row_of_slice=data.rows.row_of_slice,
            groupings=lambda: {each: data.groupings.packed(each) for each in NAMES},
            describe=self.answers()["details"],
        )


@derived
def _summary(data: ProfileData) -> dict[str, object]:
    profile, rows = data.profile, data.rows
    tracks = profile.tracks.with_columns(first_row=rows.first_rows, row_count=rows.row_counts)
    return {
        "capture": profile.capture,
        "chips": AvailableChips(data.identification).summary(),
        "duration_ns": max(profile.duration_ns, 1),
        "slice_count": profile.slices.height,
        "warnings": profile.warnings,
        "tracks": tracks.to_dicts(),
        "steps": profile.steps.to_dicts(),
    } | {name: value for part in _summary_parts for name, value in part(data).items()}
