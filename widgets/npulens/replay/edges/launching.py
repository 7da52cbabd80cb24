"""From the program's threads through torch_npu's task queue to the device."""

import polars as pl

from npulens.model.tables import as_ints
from npulens.replay.links import LONGEST_HANDOVER_NS, as_links
from npulens.replay.tasks import Tasks
from npulens.replay.threads import Threads

# A call this many times the usual launches a graph, loads a kernel or blocks: it hands over late.
_LONG_CALL = 4


def blocking_copies(tasks: Tasks, threads: Threads) -> pl.DataFrame:
    """The copies whose calls returned only once they were done."""
    name = pl.col("name")
    calls = threads.calls_named("Memcpy").select(
        call="slice", is_async=name.str.contains("Async|WithStream")
    )
    pause = pl.col("end_ns") - pl.col("call_start_ns")
    # An asynchronous copy may also end within its call by chance, when the device is idle.
    must_block = ~pl.col("is_async") | name.str.contains("Pageable|-> Host")
    return (
        tasks.launched.filter(pl.col("end_ns") <= pl.col("call_end_ns"), cause="copy")
        .join(calls, on="call")
        .filter(must_block | (pause > LONGEST_HANDOVER_NS))
    )


def launch_links(tasks: Tasks, blocking: pl.DataFrame) -> pl.DataFrame:
    """Each task follows its call. A graph launch is one call for many tasks."""
    start, call_start = pl.col("start_ns"), pl.col("call_start_ns")
    is_blocking = pl.col("task").is_in(blocking["task"].implode())
    # Where an idle stream starts tasks before their calls return, waiting for that is too late.
    was_idle = pl.col("idle_ns") <= call_start
    ran_at_once = was_idle & (pl.col("cause") == "compute")
    starts_early = (start < pl.col("call_end_ns")).filter(ran_at_once).mean() > 0.5
    usual_ns = (start - call_start).filter(ran_at_once).median()
    call_ns = pl.col("call_end_ns") - call_start
    is_brief = (call_ns < _LONG_CALL * call_ns.median()) & pl.col("call").is_unique()
    is_prompt = ~ran_at_once | (start - call_start <= usual_ns)
    # A Dequeue or an op that stands in for the call prepares the launch first.
    handed_over = (
        pl.when(is_blocking | (starts_early & is_brief & is_prompt & pl.col("has_own_call")))
        .then(call_start)
        .otherwise("call_end_ns")
    )
    rows = tasks.launched.with_columns(source_ns=pl.min_horizontal(handed_over, start))
    recorded = as_links(
        rows,
        "launch",
        is_recorded=~pl.col("is_on_host"),
        time_ns="start_ns",
        sort="cause",
        source_lane="call_lane",
        source_slice="call",
        follows_join=pl.col("source_ns") <= call_start,
    )
    return pl.concat([recorded, _guessed_launches(tasks)])


def _guessed_launches(tasks: Tasks) -> pl.DataFrame:
    """A task with no flow that found its stream idle was launched just before it ran."""
    start, called = pl.col("start_ns"), pl.col("call_end_ns")
    delay = (start - called).filter(called > pl.col("idle_ns")).median()
    guess = start - delay.clip(0, LONGEST_HANDOVER_NS).cast(pl.Int64)
    earliest = called.forward_fill().over("lane")
    latest = pl.col("call_start_ns").backward_fill().over("lane")
    rows = tasks.rows.with_columns(
        source_ns=pl.when(called.is_null() & (guess > pl.col("idle_ns"))).then(
            pl.when(guess.is_between(earliest, latest)).then(guess)
        ),
        source_lane=pl.col("call_lane").backward_fill().over("lane"),
    )
    return as_links(rows, "launch", time_ns="start_ns", sort="cause", follows_join=True)


def queue_links(queue: pl.DataFrame, threads: Threads, first_ns: int) -> pl.DataFrame:
    """The launch thread is idle between Dequeues, until something is enqueued."""
    enqueues = threads.enqueues.select(enqueue="slice", source_lane="lane", given_ns="end_ns")
    idle = pl.col("end_ns").cum_max().shift().over("lane").fill_null(first_ns)
    return as_links(
        queue.with_columns(idle_ns=idle).join(enqueues, on="enqueue"),
        "queue",
        time_ns="start_ns",
        source_ns=pl.min_horizontal("given_ns", "start_ns"),
        source_slice="enqueue",
    )


def unqueued_call_links(tasks: Tasks, threads: Threads, first_ns: int) -> pl.DataFrame:
    """A call on another thread than its op follows that op, even if no queue was recorded."""
    launched = tasks.launched.filter(pl.col("issuer_lane") != pl.col("call_lane"))
    calls = launched.filter(issuer=pl.col("launcher")).unique("call").sort("call_start_ns")
    time_ns = as_ints(calls["call_start_ns"])
    idle_ns = threads.last_marks(as_ints(calls["call_lane"]), time_ns, first_ns)
    return as_links(
        calls.with_columns(idle_ns=idle_ns),
        "queue",
        is_recorded=True,
        lane="call_lane",
        time_ns="call_start_ns",
        slice="call",
        source_lane="issuer_lane",
        source_ns=pl.min_horizontal("issuer_end_ns", "call_start_ns"),
        source_slice="issuer",
    )
