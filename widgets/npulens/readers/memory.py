"""Ascend's memory records and operator memory, from CSV files or a database."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from npulens.model.layout import Layout
from npulens.model.lookup import layout_of
from npulens.model.notes import Warn
from npulens.model.profile import Profile
from npulens.model.tables import ALLOCATIONS, COUNTERS, as_ints, conform
from npulens.readers.database.sqlite import Database
from npulens.readers.sheets import SheetFormat, read_sheet
from npulens.readers.times import microseconds_to_ns

_SERIES = ("allocated", "reserved", "active")
_RECORDS = SheetFormat(
    required={"component": "Component", "timestamp_us": "Timestamp(us)"},
    essential=("timestamp_us",),
    clocks=("timestamp_us",),
    is_number=lambda name: name.endswith(("_us", "_mb")),
    synonyms={},
)
_ALLOCATIONS = SheetFormat(
    required={"name": "Name", "size_kb": "Size(KB)", "allocation_time_us": "Allocation Time(us)"},
    essential=("size_kb",),
    clocks=("allocation_time_us", "release_time_us"),
    is_number=lambda name: name.endswith(("_time_us", "_kb")),
    synonyms={},
)


def read_records(path: Path, warn: Warn) -> pl.DataFrame:
    """`memory_record.csv`: component, device, time_ns, and the three totals in bytes."""
    totals = {series: f"total_{series}_mb" for series in _SERIES}
    wanted = pl.Schema(dict.fromkeys(["device_type", *totals.values()], pl.String))
    return conform(read_sheet(path, _RECORDS, warn), wanted).select(
        "component",
        device=pl.col("device_type").fill_null("NPU"),
        time_ns=microseconds_to_ns(pl.col("timestamp_us")),
        **{series: _bytes(name, 2**20) for series, name in totals.items()},
    )


def read_allocations(path: Path, warn: Warn) -> pl.DataFrame:
    """`operator_memory.csv`: name, bytes, start_ns, end_ns, device."""
    wanted = pl.Schema(dict.fromkeys(["device_type", "release_time_us"], pl.String))
    return conform(read_sheet(path, _ALLOCATIONS, warn), wanted).select(
        "name",
        bytes=_bytes("size_kb", 2**10),
        start_ns=microseconds_to_ns(pl.col("allocation_time_us")),
        end_ns=microseconds_to_ns(pl.col("release_time_us")),
        device=pl.col("device_type").fill_null("NPU"),
    )


def _bytes(column: str, unit: int) -> pl.Expr:
    return (pl.col(column).cast(pl.Float64) * unit).round().cast(pl.Int64, strict=False)


def database_records(database: Database) -> pl.DataFrame:
    return database.read(
        "MEMORY_RECORD",
        component=("component", "string_id"),
        device=("deviceId", "int"),
        time_ns=("timestamp", "int"),
        **{series: (f"total{series}", "int") for series in _SERIES},
    ).with_columns(device=pl.format("NPU:{}", "device").fill_null("NPU"))


def database_allocations(database: Database) -> pl.DataFrame:
    return database.read(
        "OP_MEMORY",
        name=("name", "string_id"),
        bytes=("size", "int"),
        start_ns=("allocationTime", "int"),
        end_ns=("releaseTime", "int"),
        device=("deviceId", "int"),
    ).with_columns(device=pl.format("NPU:{}", "device").fill_null("NPU"))


def with_memory(
    profile: Profile, records: pl.DataFrame | None, allocations: pl.DataFrame | None
) -> Profile:
    """Add either table, whose times are Unix nanoseconds, to a profile."""
    if records is not None:
        totals = _fullest_component(records).with_columns(pl.col("time_ns") - profile.origin_ns)
        profile = replace(profile, counters=with_memory_counters(profile.counters, totals))
    if allocations is not None:
        made = (
            allocations.drop_nulls(["start_ns", "bytes"])
            .with_columns(pl.col("start_ns", "end_ns") - profile.origin_ns)
            .sort("start_ns", maintain_order=True)
        )
        made = made.with_columns(slice=_allocating_ops(layout_of(profile), made))
        profile = replace(profile, allocations=conform(made, ALLOCATIONS))
    return profile


def with_memory_counters(counters: pl.DataFrame, totals: pl.DataFrame) -> pl.DataFrame:
    """Add samples from a frame of device, time_ns and a column of bytes for each series."""
    samples = (
        totals.unpivot(index=["device", "time_ns"], variable_name="series")
        .drop_nulls()
        .with_columns(process=pl.lit("Memory"), name="device")
        .pipe(conform, COUNTERS)
        .select(*COUNTERS)
        .sort("time_ns", maintain_order=True)
    )
    return counters.merge_sorted(samples, "time_ns") if samples.height else counters


def _fullest_component(records: pl.DataFrame) -> pl.DataFrame:
    """`PTA+GE` is the sum of the others. `APP` is the whole process, not the allocator."""
    component = pl.col("component").fill_null("")
    is_framework = component.is_in(["PTA", "MindSpore"])
    fullness = component.str.contains("+", literal=True) * 2 + is_framework
    return (
        records.filter(component != "APP")
        .filter(fullness == fullness.max().over("device"))
        .drop("component")
    )


def _allocating_ops(layout: Layout, allocations: pl.DataFrame) -> pl.Series:
    """The innermost op of each allocation's name that was running then. No thread is recorded."""
    ops = layout.slices_of(pl.col("kind") == "host_ops").select("id", "name", "start_ns")
    latest = allocations.select("name", "start_ns").join_asof(
        ops.sort("start_ns", "id"), on="start_ns", by="name", check_sortedness=False
    )
    # The latest op of that name may have ended inside another of the same name.
    row, op = layout.index.ancestry(as_ints(latest["id"]))
    is_running = layout.index.end[op] >= as_ints(allocations["start_ns"])[row]
    is_namesake = layout.slices["name"].gather(op) == allocations["name"].gather(row)
    found = (
        pl.DataFrame({"row": row, "op": op})
        .filter(pl.Series(is_running) & is_namesake)
        .unique("row", keep="first")
    )
    return pl.Series(dtype=pl.Int64).clear(allocations.height).scatter(found["row"], found["op"])
