"""Memory records for the memory panel, thinned so that the peaks and what holds them survive."""

from typing import Annotated, TypeAlias, TypedDict

import polars as pl

from npulens.analysis.memory import is_alive, memory_devices, usage
from npulens.model.profile import Profile
from npulens.views.core.questions import Columns

# For all devices together.
_BUCKETS = 4_000
_MAX_ALLOCATIONS = 30_000


_Samples: TypeAlias = Annotated[pl.DataFrame, Columns(time_ns=pl.Int64, value=pl.Float64)]


class DeviceMemory(TypedDict):
    device: str
    allocated: _Samples
    reserved: _Samples
    # Whether the two leave out samples. They keep every peak.
    is_thinned: bool
    # One with no end was still held.
    allocations: Annotated[
        pl.DataFrame,
        Columns(name=pl.String, slice=pl.Int64, bytes=pl.Int64, start_ns=pl.Int64, end_ns=pl.Int64),
    ]
    # Of all that were recorded; `allocations` may hold fewer.
    allocation_count: int


def memory_records(profile: Profile) -> list[DeviceMemory]:
    devices = memory_devices(profile)
    return [_of_device(profile, device, len(devices)) for device in devices]


def _of_device(profile: Profile, device: str, sharers: int) -> DeviceMemory:
    allocated, reserved = (usage(profile, device, name) for name in ("allocated", "reserved"))
    peak_ns = allocated["time_ns"][allocated["value"].arg_max() or 0]
    recorded = profile.allocations.filter(device=device)
    kept = recorded.top_k(_MAX_ALLOCATIONS // sharers, by=[is_alive(peak_ns), "bytes"])
    drawn = _extremes(allocated, _BUCKETS // sharers)
    return {
        "device": device,
        "allocated": drawn,
        "reserved": _extremes(reserved, _BUCKETS // sharers),
        "is_thinned": drawn.height < allocated.height,
        "allocations": kept.select("name", "slice", "bytes", "start_ns", "end_ns"),
        "allocation_count": recorded.height,
    }


def _extremes(samples: pl.DataFrame, buckets: int) -> pl.DataFrame:
    """Of each run of samples, the highest, the last, and the one that holds the longest."""
    place = pl.int_range(pl.len())
    run = (place // (samples.height // buckets + 1)).alias("run")
    held_ns = (pl.col("time_ns").shift(-1) - pl.col("time_ns")).fill_null(0).alias("held_ns")
    is_kept = (
        (place == pl.col("value").arg_max())
        | (place == pl.col("held_ns").arg_max())
        | (place == pl.len() - 1)
    )
    return samples.with_columns(run, held_ns).filter(is_kept.over("run")).drop("run", "held_ns")
