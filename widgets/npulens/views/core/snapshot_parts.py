"""Notes, rows and drawings that several panels' still pictures use."""

import re
import zlib
from collections.abc import Sequence

import polars as pl

from npulens.model.notes import SYNTHETIC, format_duration
from npulens.model.profile import Profile
from npulens.views.core.snapshot import (
    MOST_ROWS,
    MUTED_COLOR,
    SERIES_COLORS,
    TEXT_COLOR,
    WIDTH_PX,
    Picture,
    without_directories,
)

_NAME_PX, _VALUE_PX, BAR_PX = 300, 80, 18
ROW_PX, _LABEL_PX = 15, 56
_SLICE_COLORS = ("#a2c0e2", "#e7cab1", "#a2e2c4", "#c5b1e7", "#e2d3a2", "#b1dfe7", "#e2a2b7")


def profile_notes(profile: Profile) -> list[str]:
    synthetic = [SYNTHETIC] * profile.capture.is_synthetic
    return [*synthetic, *profile.warnings]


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
    picture = Picture(BAR_PX * (len(bars) + 1) + 4)
    picture.text(_NAME_PX, BAR_PX / 2, title, color=MUTED_COLOR)
    px_per_ns = (WIDTH_PX - _NAME_PX - _VALUE_PX) / max(1, *(ns for _, ns in bars))
    for row, (name, ns) in enumerate(bars, start=1):
        middle = (row + 0.5) * BAR_PX
        label = without_directories(name or "–")
        picture.text(_NAME_PX - 6, middle, label, room_px=_NAME_PX - 10, anchor="end")
        picture.box(_NAME_PX, middle - 6, ns * px_per_ns, 12, SERIES_COLORS[0])
        picture.text(_NAME_PX + ns * px_per_ns + 6, middle, format_duration(ns))
    return picture


def draw_slices(picture: Picture, boxes: pl.DataFrame) -> None:
    """Boxes with a name, which gives the colour, and a label, x, y and width."""
    draw_boxes(picture, boxes, _SLICE_COLORS, TEXT_COLOR)


def draw_boxes(picture: Picture, boxes: pl.DataFrame, colors: tuple[str, ...], ink: str) -> None:
    """One path for each colour, since a shape for each box would take four times the bytes."""
    palette = {
        name: colors[zlib.crc32(re.sub(r"\d+", "", name).encode()) % len(colors)]
        for name in boxes["name"].unique()
    }
    drawn = pl.when(pl.col("width") > 3).then(pl.col("width") - 1).otherwise("width")
    outlines = (
        boxes.group_by(color=pl.col("name").replace_strict(palette, return_dtype=pl.String))
        .agg(
            pl.format("M{} {}h{}v14h-{}z", "x", "y", drawn, drawn)
            .sort()
            .str.join("")
            .alias("outline")
        )
        .sort("color")
    )
    for color, outline in outlines.iter_rows():
        picture.path(outline, fill=color)
    labelled = boxes.filter(pl.col("width") >= _LABEL_PX).select("x", "y", "width", "label")
    for x, y, width, label in labelled.iter_rows():
        picture.text(x + 3, y + 7, without_directories(label), room_px=width - 6, color=ink)
