"""The critical path as the timeline draws it: each segment on a lane, merged to fit the pixels."""

from typing import Annotated, TypedDict

import numpy as np
import polars as pl

from npulens.model.profile import Profile
from npulens.model.runs import heaviest_of_runs, run_starts
from npulens.model.tables import as_ints
from npulens.replay.steps import replay_of
from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.questions import Columns

# A saved page holds this many, at about 10 bytes each.
MOST_MARKS = 20_000
# Of one thread's lanes, the path runs along the first of these kinds that it has.
_HOST_KINDS = ("host_ops", "task_queue", "runtime", "python_frames")


class PathBlock(TypedDict):
    start_ns: float
    end_ns: float
    # 0 if nothing was merged.
    resolution_ns: float
    # In order of time. A merged mark has its span's main cause, and that cause's longest slice.
    marks: Annotated[
        pl.DataFrame,
        Columns(
            start_ns=pl.Int64,
            dur_ns=pl.Int64,
            cause=pl.String,
            slice=pl.Int32,
            name=pl.String,
            track=pl.Int32,
        ),
    ]


class PathMarks:
    def __init__(self, profile: Profile) -> None:
        self._names = profile.slices["name"]
        self._segments = _on_lanes(profile, replay_of(profile).path)
        self._start = as_ints(self._segments["start_ns"])
        self._end = self._start + as_ints(self._segments["dur_ns"])

    def block(self, start_ns: float, end_ns: float, most_marks: int = MOST_MARKS) -> PathBlock:
        first = int(self._end.searchsorted(int(start_ns)))
        stop = int(self._start.searchsorted(int(end_ns), "right"))
        marks, bucket_ns = self._segments[first:stop], 0
        if marks.height > most_marks:
            # A bucket holds at most a run of short segments and the start of a long one.
            bucket_ns = 2 * int(self._end[stop - 1] - self._start[first]) // most_marks + 1
            marks = _merged(marks, bucket_ns)
        named = marks.with_columns(name=self._names.gather(marks["slice"]))
        return {"start_ns": start_ns, "end_ns": end_ns, "resolution_ns": bucket_ns, "marks": named}


@derived
def path_marks(data: ProfileData) -> PathMarks:
    return PathMarks(data.profile)


def _on_lanes(profile: Profile, path: pl.DataFrame) -> pl.DataFrame:
    """Adds `track`, which is null for a gap. Untraced host time stays on the thread around it."""
    order = pl.col("kind").cast(pl.String).replace_strict(_HOST_KINDS, range(4), default=None)
    first_of_thread = pl.col("id").sort_by(order, "id", nulls_last=True).first().over("tid")
    lane_of_track = profile.tracks.select(
        pl.when(order.is_not_null()).then(first_of_thread).otherwise("id")
    ).to_series()
    track, is_host = pl.col("track"), pl.col("cause") == "host"
    on_host = pl.when(is_host).then(track)
    on_thread = pl.coalesce(
        on_host.forward_fill().backward_fill().over(is_host.rle_id()),
        on_host.forward_fill().backward_fill(),
    )
    return path.with_columns(
        track=lane_of_track.gather(profile.slices["track"].gather(path["slice"]))
    ).select(
        "start_ns",
        "dur_ns",
        "cause",
        pl.col("slice").cast(pl.Int32),
        track=pl.when(is_host).then(on_thread).otherwise(track).cast(pl.Int32),
    )


def _merged(segments: pl.DataFrame, bucket_ns: int) -> pl.DataFrame:
    start, dur_ns = as_ints(segments["start_ns"]), as_ints(segments["dur_ns"])
    end = start + dur_ns
    firsts = run_starts(np.zeros_like(start), start, end, bucket_ns)
    counts = np.diff(firsts, append=len(start))
    of_cause = segments.with_columns(run=np.repeat(firsts, counts)).select(
        pl.sum("dur_ns").over("run", "cause")
    )
    weight = as_ints(of_cause.to_series()) + dur_ns / (dur_ns.max() + 1)
    return segments[heaviest_of_runs(weight, firsts, counts)].with_columns(
        start_ns=start[firsts], dur_ns=end[firsts + counts - 1] - start[firsts]
    )
