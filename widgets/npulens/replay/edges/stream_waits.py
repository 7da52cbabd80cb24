"""Waits between streams: the recorded ones, and those that launches and times imply."""

import numpy as np
import polars as pl

from npulens.model.tables import Ints, as_ints, conform, slice_ids
from npulens.replay.edges.events import STREAM_WAITS
from npulens.replay.edges.pairing import pair_waits
from npulens.replay.links import JOIN, as_links, with_latencies
from npulens.replay.tasks import NO_TASK, Tasks
from npulens.replay.threads import Threads

_WAIT_CALL = r"StreamWaitEvent"
# Starts vary by this much for no reason.
_JITTER_NS = 2_000
# One stream's end reaches another within this.
_SIGNAL_NS = 20_000


def stream_waits(
    recorded: pl.DataFrame, launches: pl.DataFrame, tasks: Tasks, threads: Threads
) -> pl.DataFrame:
    """Rows of `STREAM_WAITS`, without any that the recorded times contradict."""
    waits = [recorded, _inputs_of_collectives(tasks).join(recorded, on="target", how="anti")]
    if recorded.is_empty():
        calls = threads.calls_named(_WAIT_CALL)
        waits += _from_calls(calls, tasks) if calls.height else [_by_convention(tasks, threads)]
    known = _possible(
        pl.concat(conform(each, STREAM_WAITS).select(*STREAM_WAITS) for each in waits), tasks
    )
    links = pl.concat([launches, stream_wait_links(known, tasks)])
    return pl.concat([known, _possible(_from_late_starts(links, tasks), tasks)])


def stream_wait_links(waits: pl.DataFrame, tasks: Tasks) -> pl.DataFrame:
    waits = waits.drop_nulls("target")
    joins = tasks.starts(as_ints(waits["target"])).with_columns(waits["is_recorded"])
    return as_links(joins, "stream_wait", **tasks.ends(as_ints(waits["source"])))


def _possible(waits: pl.DataFrame, tasks: Tasks) -> pl.DataFrame:
    waits = conform(waits, STREAM_WAITS).select(*STREAM_WAITS).drop_nulls("source")
    source, target = as_ints(waits["source"]), as_ints(waits["target"])
    is_in_time = (target == NO_TASK) | (tasks.end[source] <= tasks.start[target])
    return (
        waits.with_columns(
            pl.col("lane").fill_null(tasks.column("lane", target)),
            pl.col("issued_ns").fill_null(tasks.column("issued_ns", source)),
            pl.col("is_recorded").fill_null(False),
        )
        .filter(pl.Series(is_in_time) & (pl.col("lane") != pl.Series(tasks.lane[source])))
        .unique(["lane", "target", "source"], keep="first", maintain_order=True)
    )


def _inputs_of_collectives(tasks: Tasks) -> pl.DataFrame:
    """A process group makes each collective wait for what was launched before it."""
    is_collective = pl.col("cause") == "communication"
    before = pl.when(~is_collective).then("task").forward_fill().over("device")
    rows = tasks.launched.filter(~pl.col("is_on_host")).with_columns(source=before)
    return rows.filter(is_collective).select("source", target="task")


def _from_calls(calls: pl.DataFrame, tasks: Tasks) -> list[pl.DataFrame]:
    """A wait call names no streams. It is taken to hold up the next task that is launched."""
    launched = tasks.launched.sort("call_start_ns", "start_ns")
    position = as_ints(launched["call_start_ns"]).searchsorted(as_ints(calls["start_ns"]))
    order = np.concatenate([[NO_TASK], as_ints(launched["task"]), [NO_TASK]])
    before, after = order[position], order[position + 1]
    is_collective = np.append(tasks.is_collective, False)
    computing = launched.filter(pl.col("cause") == "compute")["lane"].mode().min()
    waits = pl.DataFrame(
        {
            "lane": tasks.column("lane", after).fill_null(pl.lit(computing, pl.Int64)),
            "target": slice_ids(after),
            "end_ns": tasks.column("start_ns", after).fill_null(int(tasks.end.max(initial=0))),
            "issued_ns": tasks.column("issued_ns", before),
            "blocked_from_ns": tasks.column("start_ns", after) - _SIGNAL_NS,
            "before": slice_ids(np.where(is_collective[before], NO_TASK, before)),
        }
    )
    waits = waits.filter(~is_collective[after]).drop_nulls(["lane", "issued_ns"])
    # Where launches move to another stream, the wait is for the stream that they left.
    is_switch = (waits["lane"] != tasks.column("lane", as_ints(waits["before"]))).fill_null(False)
    records = launched.filter(cause="communication").select("end_ns", source="task")
    return [waits.filter(is_switch).rename({"before": "source"}), pair_waits(waits, records, tasks)]


def _by_convention(tasks: Tasks, threads: Threads) -> pl.DataFrame:
    """With no trace of any wait, who needs a collective's result is what PyTorch usually does."""
    is_compute, task = pl.col("cause") == "compute", pl.col("task")
    on_main = pl.col("issuer_lane") == threads.main
    optimizer = threads.ops.filter(pl.col("name").str.starts_with("Optimizer.step"))
    launched = tasks.launched.filter(~pl.col("is_on_host"))
    updates = pl.Series(as_ints(optimizer["start_ns"]).searchsorted(launched["issued_ns"], "right"))

    def next_where(condition: pl.Expr, column: str = "task") -> pl.Expr:
        return pl.when(is_compute & condition).then(column).backward_fill().over("device")

    starts_update = pl.col("update").diff().over(is_compute) > 0
    is_overtaken = next_where(pl.lit(True), "start_ns") < pl.col("end_ns")
    target = (
        # Gradients are reduced during the backward pass, and awaited at its end.
        pl.when(~on_main)
        .then(next_where(on_main))
        .when(pl.col("is_overtaken").any().over("lane", on_main))
        .then(pl.col("update_task"))
        .otherwise(next_where(pl.lit(True)))
    )
    rows = launched.with_columns(update=updates).with_columns(starts_update=starts_update)
    rows = rows.with_columns(
        is_overtaken=is_overtaken, update_task=next_where(pl.col("starts_update"))
    )
    rows = rows.with_columns(target=target).filter(cause="communication")
    return rows.select("target", source=task).drop_nulls()


def _from_late_starts(links: pl.DataFrame, tasks: Tasks) -> pl.DataFrame:
    """A task that starts later than all known links explain, just as another stream's task ends."""
    ready = with_latencies(links).filter("is_last").select(*JOIN, "ready_ns")
    start, idle = pl.col("start_ns"), pl.col("idle_ns")
    queued_ns = idle + (start - idle).quantile(0.25).over("lane").cast(pl.Int64).clip(0, _SIGNAL_NS)
    late = (
        tasks.rows.join(
            ready, left_on=["lane", "start_ns"], right_on=JOIN, how="left", maintain_order="left"
        )
        .with_columns(pl.col("ready_ns").fill_null(queued_ns))
        .filter(start - pl.col("ready_ns") > _JITTER_NS, ~pl.col("is_on_host"))
    )
    target, start_ns, ready_ns = (as_ints(late[name]) for name in ("task", "start_ns", "ready_ns"))
    source: Ints = np.full(len(target), NO_TASK)
    # The end must be close to the start, or explain most of the delay.
    latest_ns = np.maximum(
        ready_ns - _JITTER_NS, start_ns - np.maximum(_SIGNAL_NS, (start_ns - ready_ns) // 2)
    )
    for each in tasks.rows.filter(~pl.col("is_on_host"))["lane"].unique():
        lane = np.full(len(target), each)
        ended = tasks.last(lane, tasks.end, start_ns)
        option = np.minimum(ended, tasks.last(lane, tasks.issued, tasks.issued[target]))
        is_later = (
            (option != NO_TASK) & (tasks.lane[target] != each) & (tasks.end[option] > latest_ns)
        )
        source = np.where(is_later, option, source)
        latest_ns = np.where(is_later, tasks.end[option], latest_ns)
    return pl.DataFrame({"target": target, "source": slice_ids(source)})
