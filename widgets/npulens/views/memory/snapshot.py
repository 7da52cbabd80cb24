"""A still picture of memory over time."""

import polars as pl

from npulens.model.notes import format_duration
from npulens.views.core.snapshot import (
    MOST_ROWS,
    MUTED_COLOR,
    SERIES_COLORS,
    WIDTH_PX,
    Picture,
)
from npulens.views.core.snapshot_parts import BAR_PX

_MEMORY_PX = 160


def memory_picture(allocated: pl.DataFrame, device: str, duration_ns: int) -> Picture:
    """Of samples with a time_ns and a value. Each column of pixels shows its highest."""
    peak = max(allocated.select(pl.col("value").max()).item(), 1)
    x = (pl.col("time_ns") * WIDTH_PX / max(duration_ns, 1)).clip(0, WIDTH_PX).cast(pl.Int64)
    y = (_MEMORY_PX - pl.col("value") / peak * (_MEMORY_PX - BAR_PX)).cast(pl.Int64).alias("y")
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
    picture.text(4, BAR_PX / 2, title, color=MUTED_COLOR)
    return picture


def allocation_rows(allocations: pl.DataFrame) -> list[dict[str, str]]:
    return [
        {"Alive at the peak, made by": name or "–", "Size": _mib(size)}
        for name, size in allocations["name", "bytes"].head(MOST_ROWS).iter_rows()
    ]


def _mib(size: float | None) -> str:
    return "–" if size is None else f"{size / 2**20:,.2f} MiB"
