"""Reduces slices to marks, so that what the browser gets follows its pixels and not the trace."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import Annotated, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from npulens.model.lookup import slice_index
from npulens.model.profile import Profile
from npulens.model.runs import heaviest_of_runs, run_starts
from npulens.model.tables import NO_SLICE, Ints, as_ints, expand_ranges
from npulens.views.core.questions import TypeScript

# A mark is 32 bytes. With the names, that keeps a message under 2 MB.
MAX_MARKS = 40_000
_FEWEST_MARKS = 2_000
_MAX_NAME_LENGTH = 200
_MAX_NAME_BYTES = 600_000


@dataclass(frozen=True)
class Block:
    """The marks of some rows over a span: row, id, start_ns, end_ns, name, count.

    A mark of several slices has the id and name of the longest. `resolution_ns` is 0 when no
    slices were merged. `rows` is None for all rows.
    """

    start_ns: float
    end_ns: float
    resolution_ns: float
    rows: Sequence[int] | None
    marks: pl.DataFrame


SliceBlock: TypeAlias = Annotated[Block, TypeScript("core/source", "Block")]


@dataclass(frozen=True)
class Rows:
    """Spans in order of row and time. Those of one row never overlap, so ends are in order too."""

    row: Ints
    start: Ints
    end: Ints

    def visible(self, start_ns: float, end_ns: float, rows: Sequence[int] | None) -> Ints:
        wanted = np.arange(self.row.max(initial=-1) + 1) if rows is None else np.sort(rows)
        firsts, stops = self.row.searchsorted(wanted), self.row.searchsorted(wanted, "right")
        for place, (first, stop) in enumerate(zip(firsts.tolist(), stops.tolist(), strict=True)):
            firsts[place] = first + self.end[first:stop].searchsorted(ceil(start_ns))
            stops[place] = first + self.start[first:stop].searchsorted(floor(end_ns), "right")
        return expand_ranges(firsts, stops)[1]

    def merge(
        self, visible: Ints, weight: np.ndarray, resolution_ns: float, max_marks: int
    ) -> tuple[pl.DataFrame, Ints]:
        """The marks, and the heaviest span of each. Nothing is merged if all of them fit."""
        row, start, end = self.row[visible], self.start[visible], self.end[visible]
        firsts = np.arange(len(visible))
        bucket_ns = max(int(resolution_ns), 1)
        # With a bucket longer than the profile, a row cannot shrink further.
        while len(firsts) > max_marks:
            firsts = run_starts(row, start, end, bucket_ns)
            if bucket_ns > end.max() - start.min():
                break
            bucket_ns *= 2
        counts = np.diff(firsts, append=len(visible))
        marks = {
            "row": row[firsts].astype(np.int32),
            "start_ns": start[firsts],
            "end_ns": end[firsts + counts - 1],
            "count": counts.astype(np.int32),
        }
        return pl.DataFrame(marks), visible[heaviest_of_runs(weight[visible], firsts, counts)]


class RowIndex:
    """Slices by row, where the rows are every depth of every track, numbered from the top."""

    def __init__(self, profile: Profile) -> None:
        index = slice_index(profile)
        depth = as_ints(profile.slices["depth"])
        track_starts = np.searchsorted(index.track, np.arange(profile.tracks.height))
        self.row_counts: Ints = np.maximum.reduceat(depth, track_starts) + 1
        self.first_rows: Ints = np.cumsum(self.row_counts) - self.row_counts
        self.row_of_slice: Ints = self.first_rows[index.track] + depth
        self._names = profile.slices["name"]
        self._ids = np.argsort(self.row_of_slice, kind="stable")
        self._places = np.empty_like(self._ids)
        self._places[self._ids] = np.arange(len(self._ids))
        self._spans = Rows(
            self.row_of_slice[self._ids], index.start[self._ids], index.end[self._ids]
        )
        self._durations = self._spans.end - self._spans.start

    def block(
        self,
        start_ns: float,
        end_ns: float,
        resolution_ns: float,
        rows: Sequence[int] | None = None,
        max_marks: int = MAX_MARKS,
        only: NDArray[np.bool_] | None = None,
    ) -> Block:
        """Every slice if they fit in `max_marks`; else merged, more coarsely if need be.

        `only` says, by id, which slices to include.
        """
        visible = self._spans.visible(start_ns, end_ns, rows)
        if only is not None:
            visible = visible[only[self._ids[visible]]]
        marks, longest = self._spans.merge(visible, self._durations, resolution_ns, max_marks)
        ids = self._ids[longest]
        names = self._names.gather(ids).str.head(_MAX_NAME_LENGTH)
        if max_marks > _FEWEST_MARKS and names.unique().str.len_bytes().sum() > _MAX_NAME_BYTES:
            return self.block(start_ns, end_ns, resolution_ns, rows, max_marks // 2, only)
        is_exact = marks.height == len(visible)
        marks = marks.with_columns(names, id=ids.astype(np.int32))
        return Block(start_ns, end_ns, 0 if is_exact else resolution_ns, rows, marks)

    def along_row(self, ids: Ints, steps: int) -> Ints:
        """The slice so many places later on the same row, or `NO_SLICE`."""
        place = self._places[ids] + steps
        inside = place.clip(0, len(self._ids) - 1)
        is_on_row = (place == inside) & (self._spans.row[inside] == self.row_of_slice[ids])
        return np.where(is_on_row, self._ids[inside], NO_SLICE)
