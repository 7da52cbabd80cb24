"""Binds the ends of a trace's flows to slices."""

import numpy as np
import polars as pl

from npulens.model.layout import Layout
from npulens.model.notes import Warn
from npulens.model.tables import NO_SLICE, TrackKind, as_ints, slice_ids
from npulens.readers.merged_ranks import with_owners

# A thread has several tracks. These flows always start and end on one kind of them.
_FLOW_HOMES: dict[str, TrackKind] = {
    "async_npu": "host_ops",
    "fwdbwd": "host_ops",
    "async_task_queue": "task_queue",
    "ac2g": "runtime",
    "async_gpu": "runtime",
}
_WITHIN_A_PROCESS = ["fwdbwd", "async_task_queue"]
_LAUNCHES = ["ac2g", "async_gpu", "async_npu", "HostToDevice"]


def bind_flows(points: pl.DataFrame, layout: Layout, warn: Warn) -> pl.DataFrame:
    """One row per flow that has a slice at both ends: category, source, target."""
    points = _with_owners(points, layout, warn)
    is_start, flow = pl.col("is_start"), pl.col("flow")
    place = pl.int_range(pl.len())

    def latest_place(condition: pl.Expr) -> pl.Expr:
        return pl.when(condition).then(place).forward_fill()

    # Sorted, each flow is a run of its starts and then its ends. An id may be reused: then the
    # n-th end takes the n-th start, and further ends take the last.
    first_start = latest_place(flow.diff().ne_missing(0))
    first_end = latest_place(~is_start & is_start.shift())
    source = pl.min_horizontal(first_start + place - first_end, first_end - 1)
    return (
        points.with_columns(slice=_slices_at(points, layout))
        .lazy()
        .with_columns(flow=place)
        .with_columns(flow.first().over("category", "id", "owner"))
        .sort(flow, ~is_start, "time_ns", "slice")
        .with_columns(source=pl.when(~is_start & (first_end > first_start)).then(source))
        .select("category", source=pl.col("slice").gather(pl.col("source")), target="slice")
        .drop_nulls(["source", "target"])
        .sort("category", "source", "target")
        .cast({"category": pl.String})
        # The streaming engine takes twice as long over these windows.
        .collect(engine="in-memory")
    )


def _with_owners(points: pl.DataFrame, layout: Layout, warn: Warn) -> pl.DataFrame:
    """Add the process within which each id is unique, or null for the whole trace."""
    category = pl.col("category")
    is_local = pl.col("is_local") | category.is_in(_WITHIN_A_PROCESS)
    points = points.with_columns(owner=pl.when(is_local).then("pid"))
    is_launch = (category.is_in(_LAUNCHES) & ~pl.col("is_local")).fill_null(False)
    hosts = points.filter(is_launch, "is_start").group_by("category").agg(pl.col("pid").n_unique())
    if not (hosts["pid"] > 1).any():
        return points
    points = points.cast({"pid": pl.String, "owner": pl.String})
    parts = [points.filter(~is_launch)]
    for launches in points.filter(is_launch).partition_by("category"):
        sides = launches.filter("is_start"), launches.filter(~pl.col("is_start"))
        parts += with_owners(*sides, layout.tracks, warn)
    return pl.concat(parts)


def _slices_at(points: pl.DataFrame, layout: Layout) -> pl.Series:
    """The innermost slice at each point of a flow, or null."""
    tracks = layout.tracks.filter(pl.col("kind") != "device_annotation")
    thread = points.select("pid", "tid").schema
    home = pl.col("category").replace_strict(_FLOW_HOMES, default=None, return_dtype=pl.String)
    options = (
        points.lazy()
        .with_row_index("point")
        .with_columns(home=home)
        .join(tracks.lazy().select(*thread, "kind", track="id").cast(thread), on=list(thread))
        .select("point", "track", "time_ns", is_away=pl.col("kind").ne_missing(pl.col("home")))
        .collect()
    )
    time_ns = as_ints(options["time_ns"]) - layout.origin_ns
    track, index = as_ints(options["track"]), layout.index
    found = index.enclosing(track, time_ns, time_ns)
    # An event that takes no time may share its start with the kernel that the flow means.
    on_stream = (layout.tracks["kind"] == "device_stream").to_numpy()[track]
    is_tied = on_stream & (found != NO_SLICE) & (index.start[found] == time_ns)
    found[is_tied] = index.position(track[is_tied], time_ns[is_tied], "left")
    best = (
        options.select(
            "point",
            "is_away",
            slice=slice_ids(found),
            age_ns=pl.Series(np.abs(time_ns - layout.index.start[found])),
        )
        .drop_nulls("slice")
        .sort("point", "is_away", "age_ns", "slice")
        .filter(pl.col("point").diff().ne_missing(0))
    )
    return pl.Series(dtype=pl.Int64).clear(points.height).scatter(best["point"], best["slice"])
