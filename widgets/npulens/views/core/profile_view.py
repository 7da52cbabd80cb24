"""The state that every widget of a profile shares: a window and a selection."""

import os
from itertools import count
from typing import Any, TypeAlias

import polars as pl
import traitlets

from npulens import wire
from npulens.advice.rules.rulebook import Rules
from npulens.analysis.roofline import checked_ceilings
from npulens.analysis.scope import ProfileLike, as_profile, checked_window
from npulens.chips.lookup import ChipLike
from npulens.errors import InputError
from npulens.model.lookup import slice_index
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints
from npulens.sharing.content import ShownProfile
from npulens.views.core.base import View
from npulens.views.core.chip_choice import AvailableChips, ChipChoice
from npulens.views.core.models import payload_of
from npulens.views.core.profile_data import data_of
from npulens.views.core.selection import selected_rows
from npulens.views.core.session import Session
from npulens.views.core.snapshot import Snapshot
from npulens.views.core.snapshot_parts import profile_notes

Slices: TypeAlias = pl.Expr | pl.DataFrame

_MOST_SELECTED = 100_000
_serials = count()


def _ids_of(profile: Profile, slices: Slices) -> Ints:
    if isinstance(slices, pl.Expr):
        slices = profile.slices.filter(slices)
    columns = slices.columns if isinstance(slices, pl.DataFrame) else []
    names = [name for name in ("id", "slice", "slices") if name in columns]
    if not names:
        raise InputError("Give a Polars filter, or a frame with an id, slice or slices column.")
    if names == ["id"] and "track" not in columns and {"thread", "kind"} & set(columns):
        raise InputError('These are tracks. Give their slices, as in pl.col("track") == 3.')
    column = slices[names[0]]
    flat = column.explode(empty_as_null=False) if column.dtype == pl.List else column
    ids = as_ints(flat.drop_nulls().unique().sort())
    if len(ids) and not 0 <= ids[0] <= ids[-1] < profile.slices.height:
        raise InputError(f"These are not all slices of {profile.capture.name}.")
    return ids


class Window(traitlets.TraitType[tuple[int, int], tuple[float, float]]):
    default_value = (0, 1)

    def validate(self, obj: object, value: Any) -> tuple[int, int]:
        return checked_window(value, getattr(obj, "profile", None))


class ProfileView(ChipChoice, View):
    """`window` is the visible `(start_ns, end_ns)`: read it, set it or observe it.

    `selection` holds the selected rows of `profile.slices`: read it or observe it.
    `chip` and `ceilings` are the chip on show and the roofline's overrides: read or set them.
    `markers` maps the names of the timeline's markers to their times.
    """

    _source: Session

    window = Window().tag(sync=True)
    selection = traitlets.Instance(pl.DataFrame, read_only=True)
    ceilings = traitlets.Dict().tag(sync=True)
    # A `Selection` of js/core/store.ts, or None.
    _selected = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)
    markers = traitlets.Dict(traitlets.CInt(), key_trait=traitlets.Unicode()).tag(sync=True)
    # A `Query` of js/core/search.ts.
    _query = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)
    # Kept here so that a reloaded or saved page looks as it did.
    _lanes = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)
    _tab = traitlets.Unicode().tag(sync=True)
    # The picked step or range: a `Scope` of js/core/groupings.ts, or None for the whole profile.
    _scope = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)

    def __init__(
        self,
        profile: ProfileLike,
        *,
        rules: Rules = None,
        chip: ChipLike | None = None,
    ) -> None:
        loaded = as_profile(profile)
        data = data_of(loaded, rules)
        # Of several loads of one path, only the first need stay in memory.
        self.profile = data.profile if isinstance(profile, str | os.PathLike) else loaded
        self.matches = data.matches.clone()
        session = Session(data)
        whole = (0, max(loaded.duration_ns, 1))
        super().__init__(session, window=whole, _chip_id=session.chips.id_of(chip))
        self._resolve_selection(None)

    @property
    def _chips(self) -> AvailableChips:
        return self._source.chips

    def _join(self, session: Session) -> None:
        """Take another view's session, and with it that view's rules."""
        if session.data is not self._source.data:
            if self._selected and self._selected["kind"] == "match":
                # Its number would mean another match under the new rules.
                self._selected = {"kind": "slices", "ids": self.selection["id"].to_list()}
            self.matches = session.data.matches.clone()
            self._connection.summary = payload_of(wire.encode(session.summary()))
        self._source = session

    @traitlets.validate("ceilings")
    def _check_ceilings(self, proposal: traitlets.Bunch) -> dict[str, float]:
        return checked_ceilings(proposal["value"])

    def highlight(self, slices: Slices | None) -> None:
        """Dim all but these slices, which the search buttons then step through. None stops.

        `slices` is a filter on `profile.slices`, or a frame with `id`, `slice` or `slices`.
        """
        if slices is not None:
            self._source.marked = _ids_of(self.profile, slices)
        query = None if slices is None else {"kind": "marked", "serial": next(_serials)}
        self.set_trait("_query", query)

    def zoom_to(self, slices: Slices) -> None:
        """Fit the window around these slices, given as for `highlight`, and select them."""
        ids = _ids_of(self.profile, slices)
        if not len(ids):
            raise InputError("There is nothing to zoom to: no slice passes the filter.")
        index = slice_index(self.profile)
        start_ns, end_ns = int(index.start[ids].min()), int(index.end[ids].max())
        margin_ns = max((end_ns - start_ns) // 5, 5)
        with self._connection.states["window"].hold_sync():
            self.window = (start_ns - margin_ns, end_ns + margin_ns)
            if len(ids) <= _MOST_SELECTED:
                self._selected = {"kind": "slices", "ids": ids.tolist()}
            else:
                self._selected = {"kind": "range", "startNs": start_ns, "endNs": end_ns}

    @traitlets.observe("_selected")
    def _resolve_selection(self, _: object) -> None:
        self.set_trait("selection", selected_rows(self._source.data, self._selected))

    def _title(self) -> str:
        return self.profile.capture.name

    def _shown_profiles(self) -> list[ShownProfile]:
        return [self._source.shown(None, self.window, self.selection)]

    def _snapshot(self) -> Snapshot:
        return Snapshot(notes=profile_notes(self.profile))

    def __repr__(self) -> str:
        subject = "closed" if self.comm is None else repr(self.profile.capture.name)
        return f"{type(self).__name__}({subject})"
