"""Which host call started each device task."""

import polars as pl

from npulens.model.arguments import int_arg
from npulens.model.lookup import recorded_args, slice_index
from npulens.model.profile import Profile
from npulens.model.tables import as_ints, slice_ids
from npulens.replay.threads import Threads


def queue_pairs(profile: Profile, threads: Threads) -> pl.DataFrame:
    """Each Dequeue, with the `enqueue` that it took from torch_npu's task queue, or null."""
    flows = profile.flows.filter(category="async_task_queue").unique("target")
    dequeues, enqueues = threads.dequeues, threads.enqueues
    if flows.is_empty() and dequeues.height == enqueues.height:
        return dequeues.with_columns(enqueue=enqueues["slice"], is_recorded=False)
    pairs = flows.select(slice="target", enqueue="source")
    return dequeues.join(pairs, on="slice", how="left", maintain_order="left").with_columns(
        is_recorded=True
    )


def with_launches(
    tasks: pl.DataFrame, profile: Profile, threads: Threads, queue: pl.DataFrame
) -> pl.DataFrame:
    """Add two host slices to each task, with their lanes and times. Null where unknown.

    `call` handed the task to the device. `issuer` is where the program's own thread gave it up:
    the same slice, or on Ascend the Enqueue, or else the op if another thread made the call.
    """
    index = slice_index(profile)

    def described(rows: pl.DataFrame, column: str) -> pl.DataFrame:
        ids = rows[column]
        start = profile.slices["start_ns"].gather(ids)
        return rows.with_columns(
            threads.lane_of(ids).alias(f"{column}_lane"),
            start.alias(f"{column}_start_ns"),
            (start + profile.slices["dur_ns"].gather(ids)).alias(f"{column}_end_ns"),
        )

    tasks = described(described(tasks, "launch_call"), "launcher")
    around_call = _last_begun(tasks, "launch_call", "launch_call_start_ns", threads.dequeues)
    # Level0 records no CANN calls, so the way from an op to its task is through the queue.
    in_launcher = _last_begun(tasks, "launcher", "launcher_end_ns", threads.enqueues)
    tasks = tasks.with_columns(
        enqueue=around_call.replace_strict(
            queue["slice"], queue["enqueue"], default=None, return_dtype=pl.Int64
        )
    ).with_columns(
        pl.col("enqueue").fill_null(pl.when(pl.col("launch_call").is_null()).then(in_launcher))
    )
    taken = queue.drop_nulls("enqueue").unique("enqueue")
    dequeue = pl.col("enqueue").replace_strict(
        taken["enqueue"], taken["slice"], default=None, return_dtype=pl.Int64
    )
    call = pl.coalesce("launch_call", dequeue, "enqueue", "launcher")
    lacks_queue = profile.capture.is_ascend and queue.is_empty()
    is_elsewhere = (pl.col("launcher_lane") != pl.col("launch_call_lane")) & lacks_queue
    issuer = pl.coalesce("enqueue", pl.when(is_elsewhere).then("launcher"), call)
    tasks = tasks.with_columns(
        call=call, issuer=issuer, has_own_call=pl.col("launch_call").is_not_null()
    )
    # A flow that starts anywhere but on a host thread says nothing about a launch.
    is_on_host = threads.lane_of_track[index.track[as_ints(tasks["call"])]] >= 0
    tasks = tasks.with_columns(
        slice_ids(as_ints(tasks[name])).set(pl.Series(~is_on_host), None).alias(name)
        for name in ("call", "issuer")
    )
    tasks = described(described(tasks, "call"), "issuer")
    return tasks.drop("enqueue", "^launch(er|_call)_.*$", "launch_call")


def _last_begun(tasks: pl.DataFrame, owner: str, time: str, slices: pl.DataFrame) -> pl.Series:
    """Of `slices`, the last on each owner's thread to begin by `time`, if it overlaps the owner."""
    found = (
        tasks.select(lane=f"{owner}_lane", start_ns=time, owner_start_ns=f"{owner}_start_ns")
        .with_row_index("row")
        .drop_nulls()
        .sort("start_ns")
        .join_asof(slices, on="start_ns", by="lane", check_sortedness=False)
        .filter(pl.col("end_ns") >= pl.col("owner_start_ns"))
    )
    return pl.Series(dtype=pl.Int64).clear(tasks.height).scatter(found["row"], found["slice"])


def correlated(profile: Profile, slices: pl.Series) -> pl.DataFrame:
    """Slices with the `correlation` that a Kineto call shares with what it caused."""
    rows = pl.DataFrame({"slice": slices, "args": recorded_args(profile).gather(slices)})
    return rows.select("slice", correlation=int_arg("correlation"))
