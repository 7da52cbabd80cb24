"""A launch or an Enqueue blocks while the queue ahead of it is full."""

import numpy as np
import polars as pl

from npulens.model.tables import Ints, as_ints, slice_ids
from npulens.replay.links import LINKS, as_links
from npulens.replay.tasks import Tasks
from npulens.replay.threads import Threads

# Events and other items that the profile does not list also take room in a queue.
_NEARLY_FULL = 0.8
_SHALLOWEST_QUEUE = 4
# Fewer slow calls than this may be chance, and say nothing of a queue's size.
_FEWEST_BLOCKED = 3
_SLOW_CALL_NS = 10_000


def full_queue_links(tasks: Tasks, threads: Threads, blocking: pl.DataFrame) -> pl.DataFrame:
    on_device = tasks.rows.filter(~pl.col("is_on_host"))
    calls = on_device.join(blocking, on="call", how="anti").select(slice="call")
    callers = threads.calls if threads.calls.height else threads.dequeues
    handed_over = on_device["call_start_ns"].fill_null(on_device["issued_ns"])
    return pl.concat(
        [
            _links(callers.join(calls, on="slice", how="semi"), as_ints(handed_over), on_device),
            _links(threads.enqueues, as_ints(threads.enqueues["start_ns"]), threads.dequeues),
        ]
    )


def _links(calls: pl.DataFrame, entered_ns: Ints, items: pl.DataFrame) -> pl.DataFrame:
    """`calls` put `items` in a queue, at `entered_ns`. An item leaves when it ends."""
    items = items.select(source_lane="lane", source_ns="end_ns", source_slice="slice")
    items = items.sort("source_ns")
    left_ns, start_ns = as_ints(items["source_ns"]), as_ints(calls["start_ns"])
    entered = np.sort(entered_ns).searchsorted(start_ns)
    left_before = left_ns.searchsorted(start_ns, "right")
    left_after = left_ns.searchsorted(as_ints(calls["end_ns"]))
    depth = entered - left_before
    is_full = depth >= max(_NEARLY_FULL * depth.max(initial=0), _SHALLOWEST_QUEUE)
    # A blocked call returns only after something has left.
    calls = calls.with_columns(may_block=is_full & (left_after > left_before))
    if not calls["may_block"].any():
        return LINKS.to_frame()
    calls = _with_blocking(calls)
    is_blocked = calls["is_blocked"].to_numpy()
    item = np.where(is_blocked, left_after - 1, -1)
    if is_blocked.sum() >= _FEWEST_BLOCKED:
        # The size is now known, so the other calls would block too if the queue reached it.
        item = np.where(is_blocked, item, entered - depth.max())
        item[~is_blocked & (item >= left_before)] = -1
    rows = calls.hstack(items.select(pl.all().gather(slice_ids(item.clip(-1)))))
    went_on = pl.max_horizontal(pl.col("end_ns") - pl.col("usual_ns"), "source_ns")
    time_ns = pl.when("is_blocked").then(went_on).otherwise("start_ns")
    return as_links(rows, "full_queue", idle_ns="start_ns", time_ns=time_ns)


def _with_blocking(calls: pl.DataFrame) -> pl.DataFrame:
    """Add how long each call usually takes, and whether it took so much longer that it blocked."""
    length, usual = pl.col("end_ns") - pl.col("start_ns"), pl.col("usual_ns")
    unblocked = pl.when(~pl.col("may_block")).then(length)
    usual_ns = pl.coalesce(unblocked.median().over("name"), unblocked.median(), length.min())
    are_all_slow = pl.when("may_block").then(length).median().over("name") > 1.5 * usual
    is_slow = (length > 3 * usual + _SLOW_CALL_NS) | (are_all_slow & (length > usual))
    return calls.with_columns(usual_ns=usual_ns.cast(pl.Int64).clip(1)).with_columns(
        is_blocked=pl.col("may_block") & is_slow
    )
