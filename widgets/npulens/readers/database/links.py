"""Flows between slices, from the connection ids that the tables share."""

import polars as pl

from npulens.model.tables import FLOWS
from npulens.readers.database.sqlite import Database


def link_slices(
    database: Database,
    *,
    ops: pl.DataFrame,
    calls: pl.DataFrame,
    tasks: pl.DataFrame,
    collectives: pl.DataFrame,
) -> pl.DataFrame:
    """The flows that a trace of the same run would have. Each frame has its `slice`."""
    connections = database.read(
        "CONNECTION_IDS", key=("id", "int"), connection=("connectionId", "int")
    )
    ends = ops.select("slice", "category", "start_ns", key="connection").join(connections, on="key")
    queued = ends.filter(pl.col("category").is_in(["enqueue", "dequeue"]))
    launching = ends.filter(pl.col("category").is_in(["cpu_op", "mstx"]))
    ids = ("slice", "connection")
    main = pl.concat([tasks.filter("is_kernel").select(ids), collectives.select(ids)])
    # The tasks that serve a kernel or a collective share its connection, and get no flow.
    work = pl.concat([main, tasks.select(ids).join(main, on="connection", how="anti")])
    # An op names the launch of its kernels, or else the op that runs its backward pass.
    paired = launching.filter(category="cpu_op").join(work, on="connection", how="anti")
    in_order = paired.sort("start_ns", "slice")
    is_first = pl.col("connection").is_first_distinct()
    flows = {
        "HostToDevice": _between(calls, work),
        "async_npu": _between(launching, work),
        "async_task_queue": _between(
            queued.filter(category="enqueue"), queued.filter(category="dequeue")
        ),
        "fwdbwd": _between(in_order.filter(is_first), in_order.filter(~is_first)),
    }
    return (
        pl.concat(pairs.with_columns(category=pl.lit(name)) for name, pairs in flows.items())
        .select(*FLOWS)
        .sort(*FLOWS)
    )


def _between(sources: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    # Slices are numbered outermost first, so the last of a connection is its innermost.
    innermost = sources.group_by("connection").agg(source=pl.col("slice").max())
    return targets.join(innermost, on="connection").select("source", target="slice").unique()
