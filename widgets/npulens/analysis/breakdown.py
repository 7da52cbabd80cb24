"""Where each device's time went in each step."""

import numpy as np
import polars as pl

from npulens.model.intervals import covered_before, covered_ns
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.tables import as_ints
from npulens.model.work_steps import device_work, main_track

_PARTS = ("computing_ns", "communication_ns", "exposed_communication_ns", "free_ns")
_SCHEMA = pl.Schema(dict.fromkeys(["step", "device", "start_ns", "dur_ns", *_PARTS], pl.Int64))
_START = pl.col("start_ns")
_END = _START + pl.col("dur_ns")


@once_per_profile
def breakdown(profile: Profile) -> pl.DataFrame:
    """One row per step and device; none if no device work was recorded.

    Computing and communication are the step's own work, whenever it ran. Free time is counted from
    the step's `start_ns` on the device to the next step's, and includes copies. `dur_ns` is
    `computing_ns + exposed_communication_ns + free_ns`; `communication_ns` also counts what
    computing hides. Work of no step, such as that launched before the capture, has a null `step`.
    """
    if profile.capture.has_only_collectives:
        return profile._step_totals
    rows = map(_of_device, device_work(profile).partition_by("device"))
    return pl.concat([_SCHEMA.to_frame(), *rows]).sort("step", "device")


def _of_device(work: pl.DataFrame) -> pl.DataFrame:
    turns = _turns(work)
    edges = np.append(as_ints(turns["start_ns"]), work.select(_END.max()).item())
    compute = work.filter(~pl.col("is_collective"))
    transfers = _joined(work.filter("is_collective"))
    ends = (as_ints(transfers.select(end).to_series()) for end in (_START, _END))
    before_start, before_end = (covered_before(compute, end) for end in ends)
    own = pl.concat(
        [
            turns.with_columns(free_ns=np.diff(edges) - covered_ns(work, edges)),
            _joined(compute).select("turn", computing_ns="dur_ns"),
            transfers.select(
                "turn",
                communication_ns="dur_ns",
                exposed_communication_ns=pl.col("dur_ns") - pl.Series(before_end - before_start),
            ),
        ],
        how="diagonal",
    )
    return (
        own.with_columns(pl.col("step", "device").first().over("turn"))
        .group_by("step", "device")
        .agg(_START.min(), pl.col(_PARTS).sum())
        .with_columns(
            dur_ns=pl.sum_horizontal("computing_ns", "exposed_communication_ns", "free_ns")
        )
        .select(*_SCHEMA)
    )


def _turns(work: pl.DataFrame) -> pl.DataFrame:
    """When each step takes over the device.

    A side stream may run ahead, so that is its first task after the main stream has begun the last
    task of the step before.
    """
    on_main = _START.filter(pl.col("track") == main_track(work))
    turns = work.group_by("turn").agg(last_ns=on_main.max()).sort("turn")
    ready = turns.select("turn", ready_ns=pl.col("last_ns").shift().forward_fill().cum_max())
    first = _START.filter(pl.col("ready_ns") <= _START).min().fill_null(_START.min())
    return (
        work.join(ready, on="turn")
        .group_by("turn")
        .agg(pl.col("step", "device").first(), first)
        .sort("turn")
        .with_columns(_START.cum_min(reverse=True))
    )


def _joined(spans: pl.DataFrame) -> pl.DataFrame:
    """For each `turn`, disjoint spans that cover the same time. `spans` are in order of start."""
    reached = _END.cum_max().shift().over("turn")
    start = pl.max_horizontal(_START, reached)
    return spans.select("turn", start_ns=start, dur_ns=(_END - start).clip(0))
