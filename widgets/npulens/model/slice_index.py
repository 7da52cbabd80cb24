"""Fast look-ups of slices by track and time."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import polars as pl

from npulens.model.tables import NO_SLICE, Ints, TrackKind, as_ints


class SliceIndex:
    """Slice columns as arrays. A slice's id is its position, in order of track and then start."""

    def __init__(self, slices: pl.DataFrame, tracks: pl.DataFrame) -> None:
        self.track = as_ints(slices["track"])
        self.parent = as_ints(slices["parent"])
        self.start = as_ints(slices["start_ns"])
        self.end = self.start + as_ints(slices["dur_ns"])
        self._tracks = tracks
        self._siblings: dict[TrackKind, Ints] = {}
        self._track_offsets = np.searchsorted(self.track, np.arange(tracks.height + 1))

    def position(self, track: Ints, time_ns: Ints, side: Literal["left", "right"]) -> Ints:
        """The id at which a slice starting at each time would be inserted in each track."""
        result = np.zeros(len(track), np.int64)
        order = np.argsort(track, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(track[order])) + 1):
            if len(group) and (on_track := track[group[0]]) >= 0:
                first, stop = self._track_offsets[on_track : on_track + 2]
                result[group] = first + self.start[first:stop].searchsorted(time_ns[group], side)
        return result

    def enclosing(self, track: Ints, start_ns: Ints, end_ns: Ints) -> Ints:
        """The innermost slice of each track that contains each span. Track -1 holds nothing."""
        found = self.position(track, start_ns, "right") - 1
        found[self.track[found] != track] = NO_SLICE
        pending = np.flatnonzero(found != NO_SLICE)
        while len(pending := pending[self.end[found[pending]] < end_ns[pending]]):
            found[pending] = self.parent[found[pending]]
            pending = pending[found[pending] != NO_SLICE]
        return found

    def beside(self, ids: Ints, kind: TrackKind) -> Ints:
        """The track of this kind on the thread of each slice, or -1."""
        if kind not in self._siblings:
            self._siblings[kind] = self._sibling_tracks(kind)
        return np.where(ids == NO_SLICE, -1, self._siblings[kind][self.track[ids]])

    def _sibling_tracks(self, kind: TrackKind) -> Ints:
        of_kind = self._tracks.filter(pl.col("kind") == kind).select("pid", "tid", sibling="id")
        by_tid = of_kind.group_by("tid").agg(by_tid=pl.col("sibling").min())
        # Ascend files the runtime calls of a host thread under another process.
        sibling = pl.coalesce("sibling", pl.when(pl.col("kind") == "runtime").then("by_tid"))
        siblings = (
            self._tracks.join(of_kind, on=["pid", "tid"], how="left", maintain_order="left")
            .join(by_tid, on="tid", how="left", maintain_order="left")
            .select(sibling)
        )
        return as_ints(siblings.to_series())

    def caller(self, ids: Ints, kind: TrackKind) -> Ints:
        """The innermost slice of this kind that was running on its thread when each slice began."""
        # One nanosecond in, so that a slice that ends just as this one starts is passed over.
        inside = np.minimum(self.start[ids] + 1, self.end[ids])
        return self.enclosing(self.beside(ids, kind), self.start[ids], inside)

    def nearest(self, ids: Ints, passes: Callable[[Ints], pl.Series]) -> Ints:
        """Each slice itself, or else its closest ancestor, that passes a test. Null fails."""
        # Neighbours mostly share a slice, so each run of one is followed once.
        is_new = np.diff(ids, prepend=NO_SLICE - 1) != 0
        found: Ints = ids[is_new]
        pending = np.flatnonzero(found != NO_SLICE)
        while len(pending := pending[~passes(found[pending]).fill_null(False).to_numpy()]):
            found[pending] = self.parent[found[pending]]
            pending = pending[found[pending] != NO_SLICE]
        return np.repeat(found, np.diff(np.flatnonzero(is_new), append=len(ids)))

    def ancestry(self, ids: Ints) -> tuple[Ints, Ints]:
        """Each slice and its ancestors, innermost first: positions in `ids`, and slice ids."""
        owners = [np.flatnonzero(ids != NO_SLICE)]
        levels = [ids[owners[0]]]
        while len(levels[-1]):
            parents = self.parent[levels[-1]]
            owners.append(owners[-1][parents != NO_SLICE])
            levels.append(parents[parents != NO_SLICE])
        owner = np.concatenate(owners)
        order = np.argsort(owner, kind="stable")
        return owner[order], np.concatenate(levels)[order]
