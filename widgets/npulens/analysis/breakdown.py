"""Where each device's time went in each step."""

import numpy as np
import polars as pl

from npulens.model.intervals import covered_ns
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints, conform

_SCHEMA = pl.Schema(
    dict.fromkeys(
        [
            "step",
            "device",
            "start_ns",
            "dur_ns",
            "computing_ns",
            "communication_ns",
            "exposed_communication_ns",
            "free_ns",
        ],
        pl.Int64,
    )
)
_WORK = pl.Schema(
    dict.fromkeys(
        ["slice", "step", "device", "start_ns", "dur_ns", "launcher", "launch_call"], pl.Int64
    )
)


@once_per_profile
def breakdown(profile: Profile) -> pl.DataFrame:
    """One row per step and device; none if no device work was recorded.

    A step runs on a device from its first kernel or collective to the next step's first, and the
    last one to the end of the work. `computing_ns + exposed_communication_ns + free_ns` is that
    span's `dur_ns`. `communication_ns` also counts what computing hides. Copies are free time.
    """
    devices = device_work(profile).partition_by("device")
    rows = [_of_device(work.with_columns(step_of(profile, work))) for work in devices]
    return pl.concat([pl.DataFrame(schema=_SCHEMA), *rows]).sort("step", "device")


def device_work(profile: Profile) -> pl.DataFrame:
    """Kernels and collectives, once each and in order of time, with `is_collective`."""
    compute = profile.kernels.join(profile.collectives, on="slice", how="anti")
    work = pl.concat(
        conform(table, _WORK).select(*_WORK, is_collective=pl.lit(table is not compute))
        for table in (compute, profile.collectives)
    )
    device = pl.col("device")
    only_device = pl.when(device.min() == device.max()).then(device.min())
    return work.with_columns(device.fill_null(only_device)).sort("start_ns", "slice")


def step_at(profile: Profile, time_ns: Ints) -> pl.Series:
    """The step that the host had last begun at each time, or null."""
    steps = pl.concat([pl.Series([None], dtype=pl.Int64), profile.steps["step"]])
    return steps.gather(as_ints(profile.steps["start_ns"]).searchsorted(time_ns, "right"))


def step_of(profile: Profile, work: pl.DataFrame) -> pl.DataFrame:
    """The device lags behind the host, so work belongs to the step that launched it."""
    launch = work.select(pl.coalesce("launcher", "launch_call")).to_series()
    launched_in = step_at(profile, as_ints(profile.slices["start_ns"].gather(launch)))
    known = pl.coalesce("step", launched_in)
    if profile.steps.is_empty():
        return work.select(step=known.forward_fill().backward_fill())
    ran_in = step_at(profile, as_ints(work["start_ns"]))
    has_any = known.is_not_null().any()
    return work.select(step=pl.coalesce(pl.when(has_any).then(known.forward_fill()), ran_in))


def _of_device(work: pl.DataFrame) -> pl.DataFrame:
    steps = work.unique("step", keep="first", maintain_order=True)
    last_end = work.select((pl.col("start_ns") + pl.col("dur_ns")).max()).item()
    edges = np.append(as_ints(steps["start_ns"]), last_end)
    busy = covered_ns(work, edges)
    computing = covered_ns(work.filter(~pl.col("is_collective")), edges)
    return steps.select(
        "step",
        "device",
        "start_ns",
        dur_ns=np.diff(edges),
        computing_ns=computing,
        communication_ns=covered_ns(work.filter("is_collective"), edges),
        exposed_communication_ns=busy - computing,
        free_ns=np.diff(edges) - busy,
    )
