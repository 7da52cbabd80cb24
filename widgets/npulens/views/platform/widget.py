"""The widget that shows a chip, by itself or under a profile's kernels."""

import os
import re
from pathlib import Path

import traitlets

from npulens.analysis.scope import ProfileLike
from npulens.chips.chip import Chip
from npulens.chips.identify import Identification
from npulens.chips.lookup import ChipLike
from npulens.errors import InputError
from npulens.model.notes import SYNTHETIC
from npulens.model.profile import Profile
from npulens.recorder.run import Run
from npulens.views.core.base import View
from npulens.views.core.chip_choice import AvailableChips, ChipChoice
from npulens.views.core.profile_view import ProfileView
from npulens.views.core.questions import Answers, Requests
from npulens.views.core.session import PROFILE_QUESTIONS
from npulens.views.core.snapshot import Snapshot
from npulens.views.platform.chip_description import describe_chips
from npulens.views.platform.questions import metrics
from npulens.views.platform.snapshot import chip_snapshot


class PlatformInspector(ChipChoice, View):
    """A chip's block diagram, hierarchy and intrinsics.

    `subject` is a chip, as a `Chip`, a name or an `.ini`; or a profile, as a `Profile` or a path.
    With a profile, the selected kernels' pipe times colour the diagram, and `chip` replaces the
    inferred chip. `inspector.chip` is the chip on show: read it or set it.
    With a chip, `against` is a second one, and the view opens on their differences.
    """

    def __new__(cls, subject: ProfileLike | ChipLike, /, **options: object) -> "PlatformInspector":
        # Only a view of a profile has a window and a selection, so there are two classes.
        return super().__new__(_OfChip if _is_chip(subject) else _OfProfile)

    def _snapshot(self) -> Snapshot:
        return chip_snapshot(self.chip, None, [])

    def __repr__(self) -> str:
        return f"PlatformInspector({self._title()!r})" if self.comm else "PlatformInspector(closed)"


def _is_chip(subject: ProfileLike | ChipLike) -> bool:
    if isinstance(subject, Profile | Run | Chip):
        return isinstance(subject, Chip)
    if not isinstance(subject, str | os.PathLike):
        kind = type(subject).__name__
        raise InputError(f"PlatformInspector takes a chip, a profile or a path, not a {kind}.")
    path = Path(subject)
    is_bare_name = re.fullmatch(r"[\w -]+", str(path)) and not path.exists()
    return bool(is_bare_name) or path.suffix.lower() == ".ini"


class _ChipSource:
    _QUESTIONS = PROFILE_QUESTIONS.only(["chips"])

    def __init__(self) -> None:
        self.chips = AvailableChips(Identification())

    def summary(self) -> dict[str, object]:
        return {"chips": self.chips.summary(), "descriptions": describe_chips(self.chips)}

    def answers(self) -> Answers:
        return self._QUESTIONS.answers(self)

    def recorded(self) -> Requests:
        return self._QUESTIONS.recorded(self)


class _OfChip(PlatformInspector):
    _source: _ChipSource
    _kind = traitlets.Unicode("chip").tag(sync=True)

    def __init__(
        self, subject: ChipLike, /, *, chip: ChipLike | None = None, against: ChipLike | None = None
    ) -> None:
        source = _ChipSource()
        own, other = map(source.chips.id_of, (chip or subject, against))
        # The options of js/platform/index.ts.
        options = {"platform.page": "Compare", "platform.other": other} if other else {}
        super().__init__(source, _chip_id=own, _options=options)

    @property
    def _chips(self) -> AvailableChips:
        return self._source.chips

    def _title(self) -> str:
        return self._chip_id or "Chip"


class _OfProfile(ProfileView, PlatformInspector):
    _kind = traitlets.Unicode("platform").tag(sync=True)

    __repr__ = PlatformInspector.__repr__

    def _snapshot(self) -> Snapshot:
        guess = ["The profile does not name its chip. This is the likeliest."] * (not self._chip_id)
        selected = self.selection["id"].to_list() or None
        total = metrics(self._source, selected)
        scope = "the selection" if selected else "the whole profile"
        covers = [f"Pipe times are those of {scope}."] * bool(total["measures"])
        synthetic = [SYNTHETIC] * self.profile.capture.is_synthetic
        return chip_snapshot(self.chip, total, [*synthetic, *guess, *covers])
