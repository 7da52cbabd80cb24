"""A database as the same tables that a trace gives."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from npulens.errors import InputError
from npulens.model.notes import Warn, counted
from npulens.model.profile import Capture, Profile
from npulens.model.tables import COLLECTIVES, STEPS, conform
from npulens.readers.ascend_lanes import lay_out_parts
from npulens.readers.database.counters import read_counters
from npulens.readers.database.device import kernel_table, read_collectives, read_tasks
from npulens.readers.database.host import (
    TIMED,
    read_calls,
    read_collections,
    read_markers,
    read_ops,
)
from npulens.readers.database.links import link_slices
from npulens.readers.database.sqlite import Database, open_database
from npulens.readers.kernel_counters import without_impossible_counters
from npulens.readers.memory import database_allocations, database_records, with_memory
from npulens.readers.times import lost_times, zero_is_unset
from npulens.readers.trace_tables import with_launchers

_TIMELINE_TABLES = ("PYTORCH_API", "CANN_API", "TASK", "COMMUNICATION_OP", "MSTX_EVENTS")


def database_profile(
    path: Path, capture: Capture, on_progress: Callable[[int], object], warn: Warn
) -> Profile:
    with open_database(path, on_progress) as database:
        markers = read_markers(database)
        tasks = read_tasks(database, markers)
        tables = (
            read_ops(database),
            read_calls(database),
            tasks,
            read_collectives(database, tasks),
            markers,
        )
        parts = [
            _with_durations(rows, f"{path.name}, table {name}", warn)
            for name, rows in zip(_TIMELINE_TABLES, tables, strict=True)
        ]
        parts = _without_zero_times(parts, path.name, warn)
        if all(part.is_empty() for part in parts):
            raise InputError(
                f"{path} has no timed rows in {', '.join(_TIMELINE_TABLES)}. Give the "
                "ascend_pytorch_profiler*.db, ascend_mindspore_profiler*.db or msprof_*.db."
            )
        if "STRING_IDS" not in database.tables:
            warn(f"{path.name} has no table STRING_IDS, so nothing has a name. Export it again.")
        pauses = _with_durations(read_collections(database), f"{path.name}, table GC_RECORD", warn)
        layout, (ops, calls, tasks, collectives, *_) = lay_out_parts(*parts, pauses)
        flows = link_slices(database, ops=ops, calls=calls, tasks=tasks, collectives=collectives)
        collectives = conform(with_launchers(collectives, flows), COLLECTIVES)
        profile = Profile(
            capture=described_by(database, capture, tasks["device"]),
            flows=flows,
            kernels=without_impossible_counters(
                kernel_table(database, with_launchers(tasks, flows)), path.name, warn
            ),
            collectives=collectives.select(*COLLECTIVES),
            counters=read_counters(database, layout.origin_ns),
            origin_ns=layout.origin_ns,
            _layout=layout,
            _listed_steps=_steps(database, layout.origin_ns),
        )
        return with_memory(profile, database_records(database), database_allocations(database))


def described_by(database: Database, capture: Capture, devices: pl.Series) -> Capture:
    """Add the chip's name, which only databases hold, and the rank if it is not yet known."""
    chips = database.read("NPU_INFO", device=("id", "int"), name=("name", "text"))
    # Devices that were not profiled may be listed too.
    used = chips.filter(pl.col("device").is_in(devices.implode()))
    names = (used if used.height else chips)["name"].drop_nulls().unique()
    ranks = database.read("RANK_DEVICE_MAP", rank=("rankId", "int"))["rank"].unique()
    is_rank_new = capture.rank is None and len(ranks) == 1 and ranks[0] != -1
    return replace(
        capture,
        device_name=names[0] if len(names) == 1 else None,
        rank=ranks[0] if is_rank_new else capture.rank,
    )


def _with_durations(rows: pl.DataFrame, source: str, warn: Warn) -> pl.DataFrame:
    timed = rows.drop_nulls("start_ns").with_columns(dur_ns=pl.col("end_ns") - pl.col("start_ns"))
    if untimed := rows.height - timed.height:
        warn(f"{source}: {counted(untimed, 'row')} without a start left out.")
    if endless := (timed["dur_ns"].fill_null(-1) < 0).sum():
        warn(f"{source}: {counted(int(endless), 'row')} without a usable end given no duration.")
    return timed.with_columns(pl.col("dur_ns").fill_null(0).clip(0), pl.col("name").fill_null(""))


def _without_zero_times(parts: list[pl.DataFrame], source: str, warn: Warn) -> list[pl.DataFrame]:
    spans = pl.concat(part.select("start_ns", "dur_ns") for part in parts)
    if not zero_is_unset(spans) or not (lost := int((spans["start_ns"] <= 0).sum())):
        return parts
    warn(f"{source}: {lost_times(lost, 'row')}")
    return [part.filter(pl.col("start_ns") > 0) for part in parts]


def _steps(database: Database, origin_ns: int) -> pl.DataFrame:
    start = pl.col("start_ns")
    steps = database.read("STEP_TIME", step=("id", "int"), **TIMED).drop_nulls()
    steps = steps.select("step", start - origin_ns, dur_ns=pl.col("end_ns") - start)
    return conform(steps, STEPS).sort("start_ns", "step")
