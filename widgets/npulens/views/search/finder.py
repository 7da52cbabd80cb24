"""Finds the slices that a `Query` of js/core/search.ts means, and steps through them."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from npulens.model.lookup import slice_index
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints
from npulens.views.core.groupings import Groupings


class _Count(TypedDict):
    count: int


class Hit(_Count, total=False):
    position: int
    id: int
    # What is wrong with a regular expression.
    error: str


class SliceFinder:
    def __init__(self, profile: Profile, groupings: Groupings, marked: Callable[[], Ints]) -> None:
        # Gives the ids last passed to `highlight`.
        self._marked = marked
        self._profile = profile
        self._groupings = groupings
        self._last: tuple[dict[str, Any], Ints] | None = None

    def mask(self, query: dict[str, Any]) -> NDArray[np.bool_]:
        is_found = np.zeros(self._profile.slices.height, bool)
        # `hit` reports a bad regular expression.
        with suppress(pl.exceptions.ComputeError):
            is_found[self._in_time_order(query)] = True
        return is_found

    def hit(self, query: dict[str, Any], position: int | None, from_ns: float) -> Hit:
        """The hit at a position, which wraps around; or without one, the first from a time."""
        try:
            ids = self._in_time_order(query)
        except pl.exceptions.ComputeError as error:
            causes = [line for line in str(error).splitlines() if line.startswith("error: ")]
            return {"count": 0, "error": (causes or [str(error)])[0].removeprefix("error: ")}
        if not len(ids):
            return {"count": 0}
        if position is None:
            position = int(slice_index(self._profile).start[ids].searchsorted(int(from_ns)))
        position %= len(ids)
        return {"count": len(ids), "position": position, "id": int(ids[position])}

    def _in_time_order(self, query: dict[str, Any]) -> Ints:
        if self._last is None or self._last[0] != query:
            ids = np.sort(self._find(query))
            order = np.argsort(slice_index(self._profile).start[ids], kind="stable")
            self._last = (query, ids[order])
        return self._last[1]

    def _find(self, query: dict[str, Any]) -> Ints:
        if query["kind"] == "marked":
            return self._marked()
        if query["kind"] == "group":
            return as_ints(self._groupings.ids(query["grouping"], query["codes"], query["scope"]))
        pattern = query["text"] if query["kind"] == "regex" else pl.escape_regex(query["text"])
        names, codes = self._names
        return np.flatnonzero(names.str.contains(f"(?i){pattern}").to_numpy()[codes])

    @cached_property
    def _names(self) -> tuple[pl.Series, Ints]:
        names = self._profile.slices["name"]
        distinct = names.unique()
        return distinct, as_ints(names.cast(pl.Enum(distinct)).to_physical())
