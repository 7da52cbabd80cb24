"""Runtime calls in which the host waits for the device."""

import numpy as np
import polars as pl

from npulens.model.tables import Ints, as_ints, slice_ids
from npulens.replay.links import LONGEST_HANDOVER_NS, as_links
from npulens.replay.tasks import NO_TASK, Tasks
from npulens.replay.threads import Threads

_SCOPES = {
    "device": r"SynchronizeDevice|(?:Device|Ctx|Thread)Synchronize",
    "event": r"SynchronizeEvent|EventSynchronize",
    "stream": r"SynchronizeStream|StreamSynchronize",
    # These wait too, but they also do work of their own.
    "copy": r"(?:aclrt|cuda|hip|cu)Memcpy(?:2[dD]|DtoH|HtoD|WithStream)?(?:_v2)?$",
    "free": r"(?:aclrt|cuda|hip|cuMem)Free(?:Host)?(?:_v2)?$",
}
_RECORD_CALL = r"RecordEvent|EventRecord"
# The host notices the end of a task within this.
_WAKING_NS = 50_000


def waiting_calls(threads: Threads, tasks: Tasks) -> pl.DataFrame:
    """The outermost calls that may wait, with the `scope` of what they wait for."""
    calls = pl.concat(
        threads.calls_named(pattern).with_columns(scope=pl.lit(scope))
        for scope, pattern in _SCOPES.items()
    ).unique("slice", keep="first")
    is_outermost = ~pl.col("parent").is_in(calls["slice"].implode()).fill_null(False)
    launching = tasks.launched.select(slice="call")
    return calls.filter(is_outermost).join(launching, on="slice", how="anti").sort("start_ns")


def host_wait_links(
    calls: pl.DataFrame, syncs: pl.DataFrame, waits: pl.DataFrame, tasks: Tasks, threads: Threads
) -> pl.DataFrame:
    """`calls` wait for tasks. `syncs` are the `cuda_sync` rows, and `waits` the stream waits."""
    named = (
        syncs.drop_nulls("call")
        .unique("call")
        .select(slice="call", stream="lane", event="source", is_named=pl.lit(True))
    )
    calls = calls.join(named, on="slice", how="left", maintain_order="left").with_row_index("row")
    calls = calls.with_columns(
        pl.col("event").fill_null(
            pl.when(pl.col("is_named").is_null()).then(_last_events(calls, tasks, threads))
        )
    )
    options = _options(calls, tasks)
    scope, is_drained, ended = pl.col("scope"), pl.col("is_drained"), pl.col("source_ns")
    is_own = (
        pl.when(pl.col("stream").is_not_null())
        .then(pl.col("stream") == pl.col("option"))
        .otherwise("is_current")
    )
    is_by_stream = scope.is_in(["stream", "copy"]) | (
        (scope == "event") & pl.col("event").is_null() & pl.col("is_named").is_null()
    )
    options = options.with_columns(is_own=is_own & is_by_stream)
    certain = options.filter(is_drained & ((scope == "device") | pl.col("is_own"))).select(
        "row", "source", is_recorded=(scope == "device") | pl.col("stream").is_not_null()
    )
    by_event = calls.filter(scope == "event").select("row", source="event", is_recorded="is_named")
    found = pl.concat(
        [certain, by_event, _through_stream_waits(options.filter("is_own"), waits, tasks)],
        how="diagonal_relaxed",
    )
    found = _timed(found, calls, tasks)

    # Where those leave the length of the call unexplained, it waited for what ended last.
    explained = found.group_by("row").agg(explained_ns=ended.max())
    unexplained_ns = pl.col("end_ns") - pl.max_horizontal("start_ns", "explained_ns")
    is_close = pl.col("end_ns") - ended < LONGEST_HANDOVER_NS
    last = (
        options.join(explained, on="row", how="left")
        .filter(ended > pl.max_horizontal("start_ns", "explained_ns"))
        .filter(is_drained | ((unexplained_ns > _WAKING_NS) & is_close))
        .filter(
            is_close | (scope != "free"),
            pl.col("is_named").is_null() | (unexplained_ns > _WAKING_NS),
        )
        .sort("row", is_drained, ended)
        .unique("row", keep="last")
        .select("row", "source", is_recorded=False)
    )
    found = pl.concat([found, _timed(last, calls, tasks)])
    joins = {"idle_ns": "start_ns", "time_ns": "end_ns", "sort": "name"}

    # A long synchronisation is waiting even if nothing recorded ended during it.
    awaited = found.filter(ended > pl.col("start_ns"))
    is_long = pl.col("end_ns") - pl.col("start_ns") > LONGEST_HANDOVER_NS
    unknown = calls.join(awaited, on="row", how="anti").filter(
        is_long, ~scope.is_in(["copy", "free"])
    )
    return pl.concat(
        [
            as_links(found, "host_wait", **joins),
            as_links(
                unknown,
                "unknown",
                source_lane="lane",
                source_ns=pl.col("start_ns") + 1,
                follows_join=True,
                idle_ns="start_ns",
                time_ns="end_ns",
            ),
        ]
    )


def copy_links(blocking: pl.DataFrame, tasks: Tasks) -> pl.DataFrame:
    """A blocking copy's call returns after the copy, and so after all before it on its stream."""
    joins = blocking.select(
        lane="call_lane", idle_ns="call_start_ns", time_ns="call_end_ns", slice="call"
    )
    ends = tasks.ends(as_ints(blocking["task"]))
    return as_links(joins, "host_wait", is_recorded=True, sort=pl.lit("blocking copy"), **ends)


def drain_links(
    calls: pl.DataFrame, queue: pl.DataFrame, threads: Threads, first_ns: int
) -> pl.DataFrame:
    """torch_npu empties its task queue before it calls CANN to wait, and spins meanwhile."""
    taken = (
        queue.select("enqueue", source_lane="lane", source_ns="end_ns", source_slice="slice")
        .join(threads.enqueues.select(enqueue="slice", start_ns="start_ns"), on="enqueue")
        .sort("start_ns")
    )
    rows = calls.join_asof(taken, on="start_ns").filter(pl.col("source_ns") <= pl.col("start_ns"))
    rows = rows.filter(pl.col("source_lane") != pl.col("lane"))
    idle_ns = threads.last_marks(as_ints(rows["lane"]), as_ints(rows["start_ns"]), first_ns)
    # What follows the last Dequeue is the thread's own work again.
    time_ns = (
        pl.when(pl.col("source_ns") > pl.col("idle_ns")).then("source_ns").otherwise("start_ns")
    )
    rows = rows.with_columns(idle_ns=idle_ns).with_columns(time_ns=time_ns)
    idle = pl.when(pl.col("time_ns") == pl.col("source_ns")).then("idle_ns").otherwise("time_ns")
    return as_links(rows, "drain", idle_ns=idle)


def _timed(found: pl.DataFrame, calls: pl.DataFrame, tasks: Tasks) -> pl.DataFrame:
    """Pairs of call and task, without those whose call returned first."""
    found = (
        found.drop_nulls("source")
        .sort("is_recorded", nulls_last=False)
        .unique(["row", "source"], keep="last")
    )
    return (
        found.with_columns(**tasks.ends(as_ints(found["source"])))
        .join(calls.select("row", "slice", "name", "lane", "start_ns", "end_ns"), on="row")
        .filter(pl.col("source_ns") <= pl.col("end_ns"))
    )


def _options(calls: pl.DataFrame, tasks: Tasks) -> pl.DataFrame:
    """For each call and stream: the last task issued before the call that ended by its end."""
    lanes = tasks.rows.filter(~pl.col("is_on_host")).select(option=pl.col("lane").unique())
    own = _last_launched(as_ints(calls["start_ns"]), tasks)
    # A copy is awaited on its own stream. A kernel on a side stream rarely is.
    busiest = tasks.rows.filter(cause="compute")["lane"].mode().min()
    rows = calls.with_columns(
        current=tasks.column("lane", own), after_copy=tasks.column("cause", own).eq_missing("copy")
    ).join(lanes, how="cross")
    lane = as_ints(rows["option"])
    issued = tasks.last(lane, tasks.issued, as_ints(rows["start_ns"]), inclusive=False)
    ended = tasks.last(lane, tasks.end, as_ints(rows["end_ns"]))
    possible = tasks.last(lane, tasks.issued_from, as_ints(rows["start_ns"]), inclusive=False)
    source = np.minimum(possible, ended)
    is_busiest = pl.col("option").eq_missing(pl.lit(busiest)) & ~pl.col("after_copy")
    return rows.with_columns(
        source=slice_ids(source),
        source_ns=tasks.column("end_ns", source),
        is_drained=issued <= ended,
        is_current=pl.col("option").eq_missing(pl.col("current")) | is_busiest,
    )


def _last_launched(before_ns: Ints, tasks: Tasks, column: str = "issuer_start_ns") -> Ints:
    """The last kernel or copy launched before each time."""
    launched = tasks.launched.filter(pl.col("cause") != "communication").sort(
        column, maintain_order=True
    )
    position = as_ints(launched[column]).searchsorted(before_ns)
    last: Ints = np.append(NO_TASK, as_ints(launched["task"]))[position]
    return last


def _last_events(calls: pl.DataFrame, tasks: Tasks, threads: Threads) -> pl.Series:
    """The task before the newest event that was recorded before each call and over by its end."""
    records = threads.calls_named(_RECORD_CALL)
    task = _last_launched(as_ints(records["start_ns"]), tasks, "call_start_ns")
    task, recorded_ns = task[task != NO_TASK], as_ints(records["start_ns"])[task != NO_TASK]
    by_issue = recorded_ns.searchsorted(as_ints(calls["start_ns"]))
    by_end = np.maximum.accumulate(tasks.end[task]).searchsorted(as_ints(calls["end_ns"]), "right")
    return slice_ids(np.append(NO_TASK, task)[np.minimum(by_issue, by_end)])


def _through_stream_waits(options: pl.DataFrame, waits: pl.DataFrame, tasks: Tasks) -> pl.DataFrame:
    """A stream that is synchronised first gets through the waits that no task follows yet."""
    source, target = as_ints(waits["source"]), as_ints(waits["target"])
    pending = waits.select(
        "source",
        "is_recorded",
        "issued_ns",
        option="lane",
        until_ns=tasks.column("issued_ns", target),
        over_ns=tasks.column("end_ns", source),
    ).sort("over_ns")
    calls = options.select("row", "option", "start_ns", "end_ns").sort("end_ns")
    return (
        pending.join_asof(
            calls,
            left_on="over_ns",
            right_on="end_ns",
            by="option",
            strategy="forward",
            check_sortedness=False,
        )
        .filter(
            pl.col("issued_ns") < pl.col("start_ns"),
            (pl.col("until_ns") > pl.col("start_ns")).fill_null(True),
        )
        .select("row", "source", "is_recorded")
    )
