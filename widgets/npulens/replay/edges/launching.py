"""From the program's threads through torch_npu's task queue to the device, and back when full."""

import numpy as np
import polars as pl

from npulens.model.tables import Ints, as_ints
from npulens.replay.links import LONGEST_HANDOVER_NS, as_links
from npulens.replay.tasks import Tasks
from npulens.replay.threads import Threads

# Events and other items that the profile does not list also take room in a queue.
_NEARLY_FULL = 0.8
_SHALLOWEST_QUEUE = 4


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
    handed_over = pl.when(is_blocking).then(call_start).otherwise("call_end_ns")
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


def full_queue_links(tasks: Tasks, threads: Threads, blocking: pl.DataFrame) -> pl.DataFrame:
    """A launch or an Enqueue blocks while the queue ahead of it is full."""
    launches = (
        tasks.launched.filter(~pl.col("is_on_host"))
        .join(blocking, on="call", how="anti")
        .select(slice="call")
        .unique()
        .join(threads.calls, on="slice")
    )
    on_device = tasks.rows.filter(~pl.col("is_on_host"))
    handed_over = on_device.select(pl.coalesce("call_start_ns", "issued_ns")).to_series()
    dequeues = threads.dequeues
    return pl.concat(
        [
            _blocked(launches, as_ints(handed_over), on_device),
            _blocked(threads.enqueues, as_ints(threads.enqueues["start_ns"]), dequeues),
        ]
    )


def _blocked(calls: pl.DataFrame, entered_ns: Ints, items: pl.DataFrame) -> pl.DataFrame:
    """Calls that took unusually long with the queue at its deepest, and the item that made room."""
    items = items.select(source_lane="lane", source_ns="end_ns", source_slice="slice")
    items = items.sort("source_ns")
    start_ns = as_ints(calls["start_ns"])
    left = as_ints(items["source_ns"]).searchsorted(start_ns, "right")
    depth = np.sort(entered_ns).searchsorted(start_ns) - left
    deepest = depth.max(initial=0)
    is_full, length = pl.col("is_full"), pl.col("end_ns") - pl.col("start_ns")
    usual = pl.col("usual_ns")
    is_slow_when_full = length.filter(is_full).median().over("name") > 1.5 * usual
    is_slow = (length > 3 * usual + 10_000) | (is_slow_when_full & (length > usual))
    usual_ns = pl.coalesce(
        length.filter(~is_full).median().over("name"),
        length.filter(~is_full).median(),
        length.min(),
    )
    rows = (
        calls.with_columns(is_full=depth >= max(_NEARLY_FULL * deepest, _SHALLOWEST_QUEUE))
        .with_columns(usual_ns=usual_ns.cast(pl.Int64).clip(1))
        .filter(is_full & is_slow)
        .with_columns(time_ns=pl.col("end_ns") - usual)
        .sort("time_ns")
        .join_asof(items, left_on="time_ns", right_on="source_ns")
        # Whatever left the queue during the call, before or after its own work.
        .filter(pl.col("source_ns") > pl.col("start_ns") - usual)
    )
    return as_links(rows, "full_queue", idle_ns="start_ns")
