"""Divides device time into the lanes of Ascend's overlap analysis."""

import polars as pl

from .kernels import Kernel
from .replay import Task

_COMPUTING = pl.col("kernels") > 0
_COMMUNICATING = pl.col("collectives") > 0
# In the order of the lanes' thread ids.
LANES = {
    "Communication": _COMMUNICATING,
    "Communication(Not Overlapped)": _COMMUNICATING & ~_COMPUTING,
    "Computing": _COMPUTING,
    "Free": ~_COMPUTING & ~_COMMUNICATING,
}


def overlap_lanes(tasks: list[Task]) -> pl.DataFrame:
    """Columns lane, start_ns and end_ns, between the first task's start and the last one's end."""
    change = pl.when(pl.col("edge") == "start_ns").then(1).otherwise(-1)
    segments = (
        pl.DataFrame(
            [(isinstance(task.work, Kernel), task.start_ns, task.end_ns) for task in tasks],
            schema=["is_kernel", "start_ns", "end_ns"],
            orient="row",
        )
        .unpivot(index="is_kernel", variable_name="edge", value_name="time_ns")
        .group_by(start_ns="time_ns")
        .agg(
            kernels=(change * pl.col("is_kernel")).sum(),
            collectives=(change * ~pl.col("is_kernel")).sum(),
        )
        .sort("start_ns")
        .with_columns(
            pl.col("kernels", "collectives").cum_sum(), end_ns=pl.col("start_ns").shift(-1)
        )
        .drop_nulls()
    )
    return pl.concat(
        segments.with_columns(stretch=active.rle_id())
        .filter(active)
        .group_by("stretch", maintain_order=True)
        .agg(pl.col("start_ns").min(), pl.col("end_ns").max())
        .select(pl.lit(lane).alias("lane"), "start_ns", "end_ns")
        for lane, active in LANES.items()
    )
