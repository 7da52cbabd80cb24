"""Host waits that no runtime call shows: at Ascend's Level0, and for gloo's collectives."""

import numpy as np
import polars as pl

from npulens.model.lookup import slice_index
from npulens.model.profile import Profile
from npulens.model.tables import as_ints, slice_ids
from npulens.replay.links import LINKS, as_links
from npulens.replay.tasks import NO_TASK, Tasks
from npulens.replay.threads import Threads

_READS_A_VALUE = r"^aten::(?:item|_local_scalar_dense)$|[Ss]ynchronize(?:Device|Stream)?$"
# These may need a result from the device, so a silence in one of them may be a wait.
_MAY_WAIT = (
    r"^aten::(?:item|_local_scalar_dense|copy_|_to_copy|to"
    r"|nonzero|masked_select|index|equal|_?unique\w*)$"
)
_SHORTEST_NS = 100_000
# A silence is a wait if the work that ended in it took this many times longer than what was left.
_WAIT_TO_TAIL = 4


def reads_of_values(threads: Threads, tasks: Tasks) -> pl.DataFrame:
    """As `waiting_calls`, for a profile that shows the ops which wait but not their calls."""
    device = tasks.rows.filter(~pl.col("is_on_host"))
    reads = threads.ops.filter(pl.col("name").str.contains(_READS_A_VALUE))
    reads = reads.filter(~pl.col("parent").is_in(pl.col("slice").implode()).fill_null(False))
    # Reading a tensor that is on the host does not wait, which shows if the device is still busy.
    compute = device.filter(pl.col("cause") != "communication").sort("issued_ns")
    busy_until = np.append(0, np.maximum.accumulate(as_ints(compute["end_ns"])))
    issued = as_ints(compute["issued_ns"]).searchsorted(as_ints(reads["start_ns"]))
    reads = reads.filter(busy_until[issued] <= as_ints(reads["end_ns"]))
    is_of_device = ~pl.col("name").str.contains("^aten::|(?i:stream|event)")
    scope = pl.when(is_of_device).then(pl.lit("device")).otherwise(pl.lit("stream"))
    return reads.with_columns(scope=scope)


def silent_calls(threads: Threads, tasks: Tasks, handovers: pl.DataFrame) -> pl.DataFrame:
    """As `waiting_calls`: reads of a value, and silences that end as a stream runs dry."""
    device = tasks.rows.filter(~pl.col("is_on_host"))
    calls = [reads_of_values(threads, tasks)]
    for lane in device["issuer_lane"].drop_nulls().unique():
        silences = _silences(threads, lane, handovers)
        start, end = as_ints(silences["start_ns"]), as_ints(silences["end_ns"])
        dry_ns = start
        for stream in device["lane"].unique():
            task = tasks.last(np.full(len(start), stream), tasks.issued, start)
            is_dry = (task != NO_TASK) & (tasks.end[task] <= end)
            dry_ns = np.maximum(dry_ns, np.where(is_dry, tasks.end[task], start))
        found = silences.filter(
            dry_ns - start > np.maximum(_SHORTEST_NS, _WAIT_TO_TAIL * (end - dry_ns))
        )
        calls.append(found.with_columns(name=pl.lit("silence"), scope=pl.lit("stream")))
    rows = pl.concat(calls, how="diagonal_relaxed").sort(
        "lane", "start_ns", "end_ns", descending=[False, False, True]
    )
    is_inside = pl.col("end_ns") <= pl.col("end_ns").cum_max().shift().over("lane")
    return rows.filter(~is_inside.fill_null(False)).sort("start_ns")


def host_collective_links(threads: Threads, tasks: Tasks, handovers: pl.DataFrame) -> pl.DataFrame:
    """`work.wait()` leaves no slice, only a silence on the caller that ends soon after the work."""
    collectives = tasks.rows.filter("is_on_host").with_columns(
        caller=pl.col("issuer_lane").fill_null(threads.main)
    )
    links = [LINKS.to_frame()]
    for (lane,), own in collectives.group_by("caller"):
        end, source = pl.col("end_ns"), pl.col("source_ns")
        last_ns = source.max().over("end_ns")
        rows = (
            own.select("issued_ns", source_lane="lane", source_ns="end_ns", source_slice="slice")
            .sort("source_ns")
            .join_asof(
                _silences(threads, lane, handovers), left_on="source_ns", right_on="start_ns"
            )
            .filter(source <= end)
            .with_columns(
                idle_ns=pl.max_horizontal("start_ns", pl.col("issued_ns").max().over("end_ns"))
            )
            .filter(last_ns - pl.col("idle_ns") > end - last_ns)
        )
        links.append(as_links(rows, "host_wait", time_ns=last_ns, sort=pl.lit("host collective")))
    return pl.concat(links)


def launches_of_uncalled(threads: Threads, tasks: Tasks) -> pl.DataFrame:
    """A gloo collective whose call was not recorded starts when the main thread gets there."""
    rows = tasks.rows.filter("is_on_host", pl.col("call").is_null() & (threads.main >= 0))
    return as_links(
        rows,
        "launch",
        time_ns="start_ns",
        source_lane=pl.lit(threads.main),
        source_ns="start_ns",
        follows_join=True,
    )


def with_waiting_ops(links: pl.DataFrame, profile: Profile, threads: Threads) -> pl.DataFrame:
    """Name the innermost op around each wait that has no call of its own."""
    tracks = np.full(threads.count + 1, -1)
    of_ops = threads.tracks.filter(kind="host_ops")
    tracks[as_ints(of_ops["lane"])] = as_ints(of_ops["id"])
    start, end = as_ints(links["idle_ns"]), as_ints(links["time_ns"])
    around = slice_index(profile).enclosing(tracks[as_ints(links["lane"])], start, end)
    return links.with_columns(pl.col("slice").fill_null(slice_ids(around)))


def _silences(threads: Threads, lane: int, handovers: pl.DataFrame) -> pl.DataFrame:
    """Spans in which a thread began and ended nothing, outside the ops that only work."""
    asleep = handovers.filter(lane=lane)
    marks = np.sort(
        np.concatenate(
            [threads.marks(lane), as_ints(asleep["idle_ns"]), as_ints(asleep["time_ns"])]
        )
    )
    silences = pl.DataFrame({"start_ns": marks[:-1], "end_ns": marks[1:]}).with_columns(
        lane=pl.lit(lane, pl.Int64)
    )
    silences = silences.filter(pl.col("end_ns") - pl.col("start_ns") > _SHORTEST_NS)
    # A silence that ends in an Enqueue was spent preparing it.
    resumed = pl.concat([asleep["time_ns"], threads.enqueues["start_ns"]])
    silences = silences.filter(~pl.col("end_ns").is_in(resumed.implode()))
    name = pl.col("name")
    working = threads.ops.filter(name.str.starts_with("aten::"), lane=lane)
    if threads.collectives.is_empty():
        # An op with children is not what was running.
        is_leaf = ~pl.col("slice").is_in(threads.ops["parent"].drop_nulls().implode())
        working = working.filter(is_leaf & ~name.str.contains(_MAY_WAIT))
    reach = np.append(0, np.maximum.accumulate(as_ints(working["end_ns"])))
    begun = as_ints(working["start_ns"]).searchsorted(as_ints(silences["start_ns"]), "right")
    return silences.filter(reach[begun] < as_ints(silences["end_ns"]))
