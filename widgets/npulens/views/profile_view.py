"""The state that every widget of a profile shares: a window and a selection."""

import os
from collections.abc import Iterable
from typing import Any

import polars as pl
import traitlets

from npulens.advice.matches import matches
from npulens.advice.rulebook import Rules
from npulens.analysis.roofline import checked_ceilings
from npulens.errors import InputError
from npulens.model.profile import Profile
from npulens.readers.load import load
from npulens.views.base import View
from npulens.views.chip_shelf import ChipChoice, ChipLike
from npulens.views.matches import PAGE_ROWS
from npulens.views.snapshot import Snapshot
from npulens.views.source import ProfileSource
from npulens.views.timeline_snapshot import match_rows, snapshot_notes, timeline_picture


class Window(traitlets.TraitType[tuple[int, int], tuple[float, float]]):
    default_value = (0, 1)

    def validate(self, obj: object, value: Any) -> tuple[int, int]:
        try:
            start_ns, end_ns = map(round, value)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"A window is (start_ns, end_ns), not {value!r}.") from None
        if start_ns >= end_ns:
            raise InputError(f"A window must end after it starts, unlike {value!r}.")
        if max(-start_ns, end_ns) > 2**53:
            raise InputError(f"{value!r} looks like Unix time. Subtract profile.origin_ns first.")
        return start_ns, end_ns


class ProfileView(ChipChoice, View):
    """`window` is the visible `(start_ns, end_ns)`: read it, set it or observe it.

    `selection` holds the selected rows of `profile.slices`: read it or observe it.
    `chip` and `ceilings` are the chip on show and the roofline's overrides: read or set them.
    """

    _source: ProfileSource

    window = Window().tag(sync=True)
    selection = traitlets.Instance(pl.DataFrame, read_only=True)
    ceilings = traitlets.Dict().tag(sync=True)
    # A `Selection` of js/core/store.ts, or None.
    _selected = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)

    def __init__(
        self,
        profile: Profile | str | os.PathLike[str],
        *,
        rules: Rules = None,
        chip: ChipLike | None = None,
    ) -> None:
        self.profile = profile if isinstance(profile, Profile) else load(profile)
        self.matches = matches(self.profile, rules=rules, include_hidden=True)
        whole = (0, max(self.profile.duration_ns, 1))
        source = ProfileSource(self.profile, self.matches)
        super().__init__(source, window=whole)
        self._shelf = source.shelf
        self.chip = chip
        self._resolve_selection(None)

    @traitlets.validate("ceilings")
    def _check_ceilings(self, proposal: traitlets.Bunch) -> dict[str, float]:
        return checked_ceilings(proposal["value"])

    @traitlets.observe("_selected")
    def _resolve_selection(self, _: object) -> None:
        slices = self.profile.slices
        match self._selected:
            case {"kind": "slice", "id": slice_id}:
                rows = slices[[slice_id]]
            case {"kind": "slices", "ids": ids} if ids:
                rows = slices[ids]
            case {"kind": "match", "index": index}:
                rows = slices[self.matches["slices"][index]]
            case {"kind": "range", "startNs": start_ns, "endNs": end_ns}:
                rows = slices.filter(pl.col("start_ns").is_between(start_ns, end_ns, closed="left"))
            case _:
                rows = slices.clear()
        self.set_trait("selection", rows)

    def _title(self) -> str:
        return self.profile.capture.name

    def _foreseen_questions(self) -> Iterable[tuple[str, dict[str, object]]]:
        offsets = range(PAGE_ROWS, self.matches.height, PAGE_ROWS)
        return [("matches", {"offset": offset}) for offset in offsets]

    def _snapshot(self) -> Snapshot:
        picture = timeline_picture(self.profile, self._source._rows, self.matches, self.window)
        return Snapshot(picture, match_rows(self.matches), snapshot_notes(self.profile))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.profile.capture.name!r})"
