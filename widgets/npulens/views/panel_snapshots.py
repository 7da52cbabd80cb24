"""Still pictures and rows for the panels of a profile, other than the timeline."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from npulens.model.notes import SYNTHETIC
from npulens.model.profile import Profile
from npulens.views.snapshot import (
    MOST_ROWS,
    MUTED_COLOR,
    SERIES_COLORS,
    WIDTH_PX,
    Picture,
    format_duration,
    without_directories,
)
from npulens.views.timeline_snapshot import ROW_PX, draw_slices

_NAME_PX, _VALUE_PX, _BAR_PX, _MEMORY_PX = 300, 80, 18, 160
_MOST_FLAME_ROWS = 14


def profile_notes(profile: Profile) -> list[str]:
    synthetic = [SYNTHETIC] * profile.capture.is_synthetic
    return [*synthetic, *profile.warnings]


def finding_rows(findings: pl.DataFrame) -> list[dict[str, str]]:
    """Of the frame that `advise` gives."""

    def time_of(row: dict[str, Any]) -> str:
        if row["time_ns"] is None:
            return "–"
        about = "an estimated " if row["is_estimate"] else ""
        return f"{about}{format_duration(row['time_ns'])} ({row['time_kind']})"

    return [
        {
            "Finding": row["title"],
            "Count": f"{row['count']:,}",
            "Time involved": time_of(row),
            "Source": without_directories(row["source"] or "–"),
        }
        for row in findings.head(MOST_ROWS).iter_rows(named=True)
    ]


def match_totals(matches: pl.DataFrame) -> pl.DataFrame:
    """api, len, host_ns and device_ns, the most time first."""
    device = pl.when(pl.col("device_ns").count() > 0).then(pl.col("device_ns").sum())
    return (
        matches.group_by("api")
        .agg(pl.len(), pl.col("host_ns").sum(), device)
        .sort("device_ns", "host_ns", "api", descending=True, nulls_last=True)
    )


def time_rows(frame: pl.DataFrame, **headings: str) -> list[dict[str, str]]:
    """The first rows of some columns, each under its heading."""

    def shown(column: str, value: str | int | None) -> str:
        if isinstance(value, str):
            return without_directories(value)
        return format_duration(value) if column.endswith("_ns") or value is None else f"{value:,}"

    return [
        {heading: shown(column, row[column]) for column, heading in headings.items()}
        for row in frame.head(MOST_ROWS).iter_rows(named=True)
    ]


def bar_picture(title: str, bars: Sequence[tuple[str | None, int]]) -> Picture | None:
    """A bar for each of the first names and durations."""
    bars = bars[:MOST_ROWS]
    if not bars:
        return None
    picture = Picture(_BAR_PX * (len(bars) + 1) + 4)
    picture.text(_NAME_PX, _BAR_PX / 2, title, color=MUTED_COLOR)
    px_per_ns = (WIDTH_PX - _NAME_PX - _VALUE_PX) / max(1, *(ns for _, ns in bars))
    for row, (name, ns) in enumerate(bars, start=1):
        middle = (row + 0.5) * _BAR_PX
        label = without_directories(name or "–")
        picture.text(_NAME_PX - 6, middle, label, room_px=_NAME_PX - 10, anchor="end")
        picture.box(_NAME_PX, middle - 6, ns * px_per_ns, 12, SERIES_COLORS[0])
        picture.text(_NAME_PX + ns * px_per_ns + 6, middle, format_duration(ns))
    return picture


def flame_picture(bars: pl.DataFrame) -> Picture | None:
    """Of bars with a name, row, start_ns and dur_ns."""
    if bars.is_empty():
        return None
    px_per_ns = WIDTH_PX / bars.filter(row=0)["dur_ns"].sum()
    boxes = bars.select(
        "name",
        label="name",
        x=(pl.col("start_ns") * px_per_ns).round().cast(pl.Int64),
        y=pl.col("row") * ROW_PX,
        width=(pl.col("dur_ns") * px_per_ns).round().cast(pl.Int64),
    ).filter(pl.col("width") > 0, pl.col("y") < _MOST_FLAME_ROWS * ROW_PX)
    picture = Picture(boxes["y"].n_unique() * ROW_PX)
    draw_slices(picture, boxes)
    return picture


def memory_picture(allocated: pl.DataFrame, device: str, duration_ns: int) -> Picture:
    """Of samples with a time_ns and a value. Each column of pixels shows its highest."""
    peak = max(allocated.select(pl.col("value").max()).item(), 1)
    x = (pl.col("time_ns") * WIDTH_PX / max(duration_ns, 1)).clip(0, WIDTH_PX).cast(pl.Int64)
    y = (_MEMORY_PX - pl.col("value") / peak * (_MEMORY_PX - _BAR_PX)).cast(pl.Int64).alias("y")
    outline = (
        allocated.with_columns(y, x=x)
        .group_by("x", maintain_order=True)
        .agg(step=pl.format("V{}V{}", pl.col("y").min(), pl.col("y").last()))
        .select(pl.format("H{}{}", "x", "step").str.join(""))
        .item()
    )
    picture = Picture(_MEMORY_PX)
    outline = f"M0 {_MEMORY_PX}{outline}H{WIDTH_PX}V{_MEMORY_PX}z"
    picture.path(outline, fill="#cce3f0", stroke=SERIES_COLORS[0])
    title = f"Allocated on {device} over {format_duration(duration_ns)}: at most {_mib(peak)}"
    picture.text(4, _BAR_PX / 2, title, color=MUTED_COLOR)
    return picture


def allocation_rows(allocations: pl.DataFrame) -> list[dict[str, str]]:
    return [
        {"Alive at the peak, made by": name or "–", "Size": _mib(size)}
        for name, size in allocations["name", "bytes"].head(MOST_ROWS).iter_rows()
    ]


def _mib(size: float | None) -> str:
    return "–" if size is None else f"{size / 2**20:,.2f} MiB"
