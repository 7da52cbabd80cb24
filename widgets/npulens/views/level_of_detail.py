"""Reduces slices to marks, so that what the browser gets follows its pixels and not the trace."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from npulens.model.profile import Profile
from npulens.model.tables import NO_SLICE, Ints, as_ints, expand_ranges

# A mark is 32 bytes, which keeps a message under 2 MB.
MAX_MARKS = 48_000
_MAX_NAME_LENGTH = 200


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


class RowIndex:
    """Slices by row, where the rows are every depth of every track, numbered from the top."""

    def __init__(self, profile: Profile) -> None:
        index = profile._layout.index
        depth = as_ints(profile.slices["depth"])
        track_starts = np.searchsorted(index.track, np.arange(profile.tracks.height))
        self.row_counts: Ints = np.maximum.reduceat(depth, track_starts) + 1
        self.first_rows: Ints = np.cumsum(self.row_counts) - self.row_counts
        self.row_of_slice: Ints = self.first_rows[index.track] + depth
        self._names = profile.slices["name"]
        self._ids = np.argsort(self.row_of_slice, kind="stable")
        self._places = np.empty_like(self._ids)
        self._places[self._ids] = np.arange(len(self._ids))
        self._row = self.row_of_slice[self._ids]
        self._start, self._end = index.start[self._ids], index.end[self._ids]
        self._row_offsets = np.searchsorted(self._row, np.arange(self.row_counts.sum() + 1))

    def block(
        self,
        start_ns: float,
        end_ns: float,
        resolution_ns: float,
        rows: Sequence[int] | None = None,
        max_marks: int = MAX_MARKS,
    ) -> Block:
        """Every slice if they fit in `max_marks`; else merged, more coarsely if need be."""
        visible = self._visible(int(start_ns), int(end_ns) + 1, rows)
        row, start, end = self._row[visible], self._start[visible], self._end[visible]
        firsts = np.arange(len(visible))
        bucket_ns = max(int(resolution_ns), 1)
        # With a bucket as long as the span, a row cannot shrink further.
        while len(firsts) > max_marks and bucket_ns < 4 * max(end_ns, 1):
            firsts = _run_starts(row, start, end, bucket_ns)
            bucket_ns *= 2
        counts = np.diff(firsts, append=len(visible))
        ids = self._ids[visible[_longest_of_runs(end - start, firsts, counts)]]
        marks = pl.DataFrame(
            {
                "row": row[firsts].astype(np.int32),
                "id": ids.astype(np.int32),
                "start_ns": start[firsts],
                "end_ns": end[firsts + counts - 1],
                "name": self._names.gather(ids).str.head(_MAX_NAME_LENGTH),
                "count": counts.astype(np.int32),
            }
        )
        is_exact = len(firsts) == len(visible)
        return Block(start_ns, end_ns, 0 if is_exact else resolution_ns, rows, marks)

    def along_row(self, ids: Ints, steps: int) -> Ints:
        """The slice so many places later on the same row, or `NO_SLICE`."""
        place = self._places[ids] + steps
        row = self.row_of_slice[ids]
        is_on_row = (self._row_offsets[row] <= place) & (place < self._row_offsets[row + 1])
        return np.where(is_on_row, self._ids[place * is_on_row], NO_SLICE)

    def _visible(self, start_ns: int, end_ns: int, rows: Sequence[int] | None) -> Ints:
        """Slices of one row never overlap, so both their starts and their ends are sorted."""
        ranges = []
        for row in range(len(self._row_offsets) - 1) if rows is None else sorted(rows):
            first, stop = self._row_offsets[row : row + 2]
            ranges.append(
                (
                    first + self._end[first:stop].searchsorted(start_ns, "left"),
                    first + self._start[first:stop].searchsorted(end_ns, "right"),
                )
            )
        firsts, stops = np.array(ranges, np.int64).reshape(-1, 2).T
        return expand_ranges(firsts, stops)[1]


def _run_starts(row: Ints, start: Ints, end: Ints, bucket_ns: int) -> Ints:
    """Where each run begins: a wide slice alone, or the narrow ones that start in one bucket."""
    is_wide = end - start >= bucket_ns
    breaks = (np.diff(row) != 0) | (np.diff(start // bucket_ns) != 0) | is_wide[1:] | is_wide[:-1]
    return np.flatnonzero(np.concatenate([[True], breaks]))


def _longest_of_runs(duration: Ints, firsts: Ints, counts: Ints) -> Ints:
    if len(firsts) == len(duration):
        return firsts
    longest = np.flatnonzero(duration == np.repeat(np.maximum.reduceat(duration, firsts), counts))
    return longest[longest.searchsorted(firsts)]
