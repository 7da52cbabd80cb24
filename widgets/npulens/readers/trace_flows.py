"""Binds the ends of a trace's flows to slices."""

import numpy as np
import polars as pl

from npulens.model.layout import Layout
from npulens.model.tables import TrackKind, as_ints, slice_ids

# A thread has several tracks. These flows always start and end on one kind of them.
_FLOW_HOMES: dict[str, TrackKind] = {
    "async_npu": "host_ops",
    "fwdbwd": "host_ops",
    "async_task_queue": "task_queue",
    "ac2g": "runtime",
    "async_gpu": "runtime",
}


def bind_flows(points: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """One row per flow that has a slice at both ends: category, source, target."""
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
        .with_columns(flow.first().over("category", "id"))
        .sort(flow, ~is_start, "time_ns", "slice")
        .with_columns(source=pl.when(~is_start & (first_end > first_start)).then(source))
        .select("category", source=pl.col("slice").gather(pl.col("source")), target="slice")
        .drop_nulls(["source", "target"])
        .sort("category", "source", "target")
        # The streaming engine takes twice as long over these windows.
        .collect(engine="in-memory")
    )


def _slices_at(points: pl.DataFrame, layout: Layout) -> pl.Series:
    """The innermost slice at each point of a flow, or null."""
    tracks = layout.tracks.filter(pl.col("kind") != "device_annotation")
    home = pl.col("category").replace_strict(_FLOW_HOMES, default=None, return_dtype=pl.String)
    options = (
        points.lazy()
        .with_row_index("point")
        .with_columns(home=home)
        .join(tracks.lazy().select("pid", "tid", "kind", track="id"), on=["pid", "tid"])
        .select("point", "track", "time_ns", is_away=pl.col("kind").ne_missing(pl.col("home")))
        .collect()
    )
    time_ns = as_ints(options["time_ns"]) - layout.origin_ns
    found = layout.index.enclosing(as_ints(options["track"]), time_ns, time_ns)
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
