"""A capture of which only the communication tables were kept, as is usual for large jobs."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from npulens.errors import InputError
from npulens.model.notes import Warn
from npulens.model.profile import Capture, Profile
from npulens.model.tables import COLLECTIVES, STEP_TOTALS, conform
from npulens.readers.ascend_lanes import in_group, lay_out_parts
from npulens.readers.communication import collective_type, read_timings
from npulens.readers.sheets import SheetFormat, read_sheet
from npulens.readers.times import microseconds_to_ns

_PARTS = {
    "computing": "Computing",
    "communication": "Communication",
    "exposed_communication": "Communication(Not Overlapped)",
    "free": "Free",
}
_STEP_TIMES = SheetFormat(
    required=_PARTS,
    essential=tuple(_PARTS),
    clocks=(),
    is_number=lambda name: name in (*_PARTS, "step", "device"),
    synonyms={"communication_not_overlapped": "exposed_communication", "device_id": "device"},
)


def read_step_totals(path: Path, warn: Warn) -> pl.DataFrame:
    """`step_trace_time.csv`, in the columns of a breakdown."""
    cells = conform(
        read_sheet(path, _STEP_TIMES, warn), pl.Schema({"step": pl.String, "device": pl.String})
    )
    return cells.select(
        pl.col("step", "device").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False),
        *(microseconds_to_ns(pl.col(part)).alias(f"{part}_ns") for part in _PARTS),
    ).with_columns(
        dur_ns=pl.col("computing_ns") + pl.col("exposed_communication_ns") + pl.col("free_ns")
    )


def communication_only_profile(
    path: Path, totals: pl.DataFrame | None, capture: Capture, warn: Warn
) -> Profile:
    """One slice for each collective."""
    devices = pl.Series([], dtype=pl.Int64) if totals is None else totals["device"].unique()
    rows = (
        read_timings(path)
        .select(
            *("name", "group", "step"),
            start_ns=(pl.col("start_us") * 1e3).cast(pl.Int64, strict=False),
            dur_ns=(pl.col("elapse") * 1e6).round().cast(pl.Int64, strict=False),
            device=pl.lit(devices[0] if len(devices) == 1 else None, pl.Int64),
        )
        .filter(pl.col("start_ns") > 0, pl.col("dur_ns") >= 0)
    )
    if rows.is_empty():
        raise InputError(
            f"{path} lists no collectives, and its capture holds no trace, database or kernel "
            "table. Give the whole capture folder."
        )
    warn(
        "The capture has communication tables but no trace, database or kernel table, so what "
        "ran between its collectives is unknown."
    )
    layout, (placed,) = lay_out_parts(rows.with_columns(**in_group(pl.lit(None, pl.String))))
    collectives = placed.select("slice", *rows.columns, op_type=collective_type())
    starts = collectives.group_by("step").agg(pl.min("start_ns"), pl.first("device"))
    if totals is not None:
        starts = totals.join(starts.drop("device"), on="step", how="left", nulls_equal=True)
    return Profile(
        capture=replace(capture, has_only_collectives=True),
        collectives=conform(collectives, COLLECTIVES).sort("start_ns", "slice"),
        origin_ns=layout.origin_ns,
        _layout=layout,
        _step_totals=conform(starts, STEP_TOTALS).sort("step"),
    )
