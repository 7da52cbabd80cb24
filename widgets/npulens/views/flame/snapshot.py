"""A still picture of the flame graph."""

import polars as pl

from npulens.views.core.snapshot import (
    WIDTH_PX,
    Picture,
)
from npulens.views.core.snapshot_parts import ROW_PX, draw_slices

_MOST_FLAME_ROWS = 14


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
