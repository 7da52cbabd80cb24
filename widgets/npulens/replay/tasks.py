"""Kernels, collectives and copies, in lanes that run one task at a time."""

from typing import Literal

import numpy as np
import polars as pl

from npulens.model.device_tasks import device_tasks
from npulens.model.notes import Warn, counted
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints, slice_ids
from npulens.model.work_steps import device_slice_steps, step_at
from npulens.replay.clocks import NOTABLE_SKEW_NS, with_clock_shifts
from npulens.replay.launches import with_launches
from npulens.replay.links import LONGEST_HANDOVER_NS
from npulens.replay.threads import Threads

NO_TASK = -1
_CAUSES = {"kernel": "compute", "collective": "communication", "copy": "copy"}
# Earlier than any time in a capture.
_LONG_AGO_NS = -(2**62)
_WORK = ("slice", "step", "device", "launcher", "launch_call", "cause")


class Tasks:
    """`rows` are in order of lane and start, on the host's clock. A task is a row's number."""

    def __init__(self, rows: pl.DataFrame, first_lane: int) -> None:
        self.rows = rows
        self.lane = as_ints(rows["lane"])
        self.start, self.end = as_ints(rows["start_ns"]), as_ints(rows["end_ns"])
        # When the program gave each task up, or the nearest guess that keeps the lane's order.
        self.issued = as_ints(rows["issued_ns"])
        # The earliest that this can have been.
        self.issued_from = as_ints(rows["issued_from_ns"])
        self.is_collective = (rows["cause"] == "communication").to_numpy()
        self.lanes = range(first_lane, first_lane + rows["lane"].n_unique())
        self._bounds = self.lane.searchsorted(np.arange(self.lanes.stop + 1))
        self.launched = rows.drop_nulls("call").sort("issuer_start_ns", "call_start_ns", "start_ns")

    def last(self, lane: Ints, times: Ints, by_ns: Ints, *, inclusive: bool = True) -> Ints:
        """The last task of each lane whose entry in `times` is at most `by_ns`, or `NO_TASK`."""
        task = self._position(lane, times, by_ns, "right" if inclusive else "left") - 1
        return np.where(task >= self._bounds[lane], task, NO_TASK)

    def first(self, lane: Ints, times: Ints, from_ns: Ints) -> Ints:
        """The first task of each lane whose entry in `times` is at least `from_ns`."""
        task = self._position(lane, times, from_ns, "left")
        return np.where(task < self._bounds[lane + 1], task, NO_TASK)

    def column(self, name: str, task: Ints) -> pl.Series:
        return self.rows[name].gather(slice_ids(task))

    def ends(self, task: Ints) -> dict[str, pl.Expr]:
        """The ends of these tasks as the sources of links."""
        names = {"source_lane": "lane", "source_ns": "end_ns", "source_slice": "slice"}
        return {link: pl.lit(self.column(name, task)) for link, name in names.items()}

    def starts(self, task: Ints) -> pl.DataFrame:
        """The starts of these tasks as joins."""
        joins = self.rows.select("lane", "idle_ns", "slice", time_ns="start_ns", sort="cause")
        return joins.select(pl.all().gather(task))

    def _position(self, lane: Ints, times: Ints, at: Ints, side: Literal["left", "right"]) -> Ints:
        position = np.zeros(len(lane), np.int64)
        for each in np.unique(lane):
            first, stop = self._bounds[each : each + 2]
            here = lane == each
            position[here] = first + times[first:stop].searchsorted(at[here], side)
        return position


def find_tasks(
    profile: Profile, threads: Threads, queue: pl.DataFrame, horizon: pl.Expr, warn: Warn
) -> Tasks:
    rows = with_launches(_work(profile, threads), profile, threads, queue)
    rows = with_clock_shifts(rows, threads, warn)
    rows = rows.with_columns(pl.col("start_ns", "end_ns") + pl.col("shift_ns")).filter(horizon)
    rows = _in_lanes(_without_impossible_launches(rows, warn), threads.count)
    start_ns = pl.concat([rows["start_ns"], threads.slices["start_ns"]]).min()
    return Tasks(_with_order(rows, start_ns), threads.count)


def _work(profile: Profile, threads: Threads) -> pl.DataFrame:
    work = (
        device_tasks(profile)
        .with_columns(cause=pl.col("kind").replace_strict(_CAUSES, return_dtype=pl.String))
        .join(device_slice_steps(profile), on="slice", how="left")
        .join(threads.collectives, on="slice", how="anti")
        .select(_WORK)
    )
    parts = [work, _host_collectives(profile, threads)]
    rows = pl.concat(parts, how="diagonal_relaxed")
    columns = pl.col("track", "depth", "name", "start_ns", "dur_ns")
    slices = profile.slices.select(columns.gather(rows["slice"]))
    return rows.hstack(slices).with_columns(
        end_ns=pl.col("start_ns") + pl.col("dur_ns"),
        is_on_host=threads.lane_of(rows["slice"]).is_not_null(),
    )


def _host_collectives(profile: Profile, threads: Threads) -> pl.DataFrame:
    """gloo runs collectives on its threads in the order in which they were called."""
    operation = pl.col("name").str.replace(r"^\w+:+_?", "").str.replace_all(r"_|base|any.*", "")
    keys = {"operation": operation, "turn": pl.int_range(pl.len()).over(operation)}
    calls = threads.ops.filter(pl.col("name").str.starts_with("c10d::")).with_columns(**keys)
    rows = threads.collectives.with_columns(**keys).join(
        calls.select(*keys, launcher="slice", called_ns="start_ns"), on=list(keys), how="left"
    )
    is_called = pl.col("called_ns") <= pl.col("start_ns")
    called_ns = rows.select(pl.when(is_called).then("called_ns").otherwise("start_ns")).to_series()
    return rows.select(
        "slice",
        step=step_at(profile, as_ints(called_ns)),
        launcher=pl.when(is_called).then("launcher"),
        cause=pl.lit("communication"),
    )


def _without_impossible_launches(rows: pl.DataFrame, warn: Warn) -> pl.DataFrame:
    is_early = pl.col("call_start_ns") - pl.col("start_ns") > LONGEST_HANDOVER_NS
    is_drifting = pl.col("call_start_ns") - pl.col("start_ns") > NOTABLE_SKEW_NS
    if count := rows.select(is_drifting.sum()).item():
        warn(
            f"{counted(count, 'device task')} started before being launched: the clocks drift, or "
            "flows are wrong and form a cycle. The replay keeps the order of the recorded times."
        )
    return rows.with_columns(pl.when(~is_early).then(pl.col("^(call|issuer).*$")).name.keep())


def _in_lanes(rows: pl.DataFrame, first_lane: int) -> pl.DataFrame:
    """A lane for each track, or for each of its rows where its tasks really run side by side."""
    start, end, lane = pl.col("start_ns"), pl.col("end_ns"), pl.col("lane")
    shared_ns = (pl.min_horizontal(end, end.cum_max().shift().fill_null(start)) - start).clip(0)
    is_parallel = (shared_ns > pl.max_horizontal(NOTABLE_SKEW_NS, (end - start) // 2)).any()
    row = pl.when(is_parallel.over("track")).then("depth").otherwise(0)
    turn = pl.int_range(pl.len())
    return (
        rows.sort("track", start, end)
        .with_columns(row=row)
        .with_columns(lane=pl.struct("track", "row").rank("dense").cast(pl.Int64) - 1 + first_lane)
        .sort(lane, start, end)
        # Every task keeps a nanosecond of its own, so that its start comes before its end.
        .with_columns(
            ((pl.max_horizontal(end, start + 1) - turn).cum_max() + turn).over(lane).alias("end_ns")
        )
        .with_columns(pl.max_horizontal(start, end.shift().over(lane)))
        .drop("row", "depth", "dur_ns")
    )


def _with_order(rows: pl.DataFrame, capture_start_ns: object) -> pl.DataFrame:
    start, issued = pl.col("start_ns"), pl.col("issuer_start_ns")
    first_launched_ns = start.filter(issued.is_not_null()).min()
    leads = start < pl.coalesce(first_launched_ns.over("lane"), first_launched_ns)
    has_steps = pl.col("step").is_not_null().any()
    before_steps = start < pl.coalesce(
        (first_stepped_ns := start.filter(pl.col("step").is_not_null()).min()).over("lane"),
        first_stepped_ns,
    )
    is_backlog = pl.col("step").is_null() & pl.when(has_steps).then(before_steps).otherwise(leads)
    # A task with no launch was issued by the time it started, and before the next of its lane.
    by_next = pl.min_horizontal(start, issued.backward_fill().over("lane"))
    guess = pl.when("is_backlog").then(_LONG_AGO_NS).otherwise(by_next)
    return (
        rows.with_columns(is_backlog=is_backlog.fill_null(False))
        .with_columns(issued_ns=pl.coalesce(issued, guess))
        .with_columns(
            pl.col("issued_ns").cum_max().over("lane"),
            issued_from_ns=issued.fill_null(_LONG_AGO_NS).cum_max().over("lane"),
            task=pl.int_range(pl.len()),
            idle_ns=pl.col("end_ns").shift().over("lane").fill_null(pl.lit(capture_start_ns)),
        )
    )
