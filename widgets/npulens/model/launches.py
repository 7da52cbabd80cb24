"""Which kernels a host slice launched, by itself or through its children."""

import numpy as np
import polars as pl

from npulens.model.slice_index import SliceIndex
from npulens.model.tables import Ints, as_ints, expand_ranges


class LaunchIndex:
    """Device work in order of its launcher's id, so that any host slice owns one range of it."""

    def __init__(self, index: SliceIndex, work: pl.DataFrame) -> None:
        launched = work.drop_nulls("launcher").sort("launcher", "start_ns")
        self._index = index
        self._launcher = as_ints(launched["launcher"])
        self._slice = as_ints(launched["slice"])
        self._running_ns = np.concatenate([[0], np.cumsum(as_ints(launched["dur_ns"]))])

    @property
    def is_empty(self) -> bool:
        return len(self._slice) == 0

    def totals(self, ids: Ints) -> tuple[Ints, Ints]:
        """The count and the summed duration of what each slice launched."""
        first, stop = self._ranges(ids)
        return stop - first, self._running_ns[stop] - self._running_ns[first]

    def launched(self, ids: Ints, limit: int | None = None) -> tuple[Ints, Ints]:
        """What the slices launched, `limit` each at most: positions in `ids`, and slice ids."""
        first, stop = self._ranges(ids)
        if limit is not None:
            stop = np.minimum(stop, first + limit)
        owner, position = expand_ranges(first, stop)
        return owner, self._slice[position]

    def _ranges(self, ids: Ints) -> tuple[Ints, Ints]:
        index = self._index
        ops_track = index.beside(ids, "host_ops")
        is_op = ops_track == index.track[ids]
        # An op's ancestors may start at the same time, but they have smaller ids.
        first_op = np.where(is_op, ids, index.position(ops_track, index.start[ids], "left"))
        stop_op = np.maximum(index.position(ops_track, index.end[ids], "left"), first_op + is_op)
        return self._launcher.searchsorted(first_op), self._launcher.searchsorted(stop_op)
