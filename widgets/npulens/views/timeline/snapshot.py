"""A still picture of a profile's window."""

import math

import polars as pl

from npulens.model.notes import format_duration
from npulens.model.profile import Profile
from npulens.views.core.profile_data import ProfileData
from npulens.views.core.snapshot import (
    MUTED_COLOR,
    SERIES_COLORS,
    WIDTH_PX,
    Picture,
)
from npulens.views.core.snapshot_parts import ROW_PX, draw_boxes, draw_slices
from npulens.views.layers.questions import lane_runs
from npulens.views.layers.snapshot import draw_lane
from npulens.views.path.marks import path_marks
from npulens.views.path.snapshot import draw_path, draw_shares

_GUTTER_PX, _RULER_PX, _LANE_GAP_PX = 170, 20, 4
_MOST_LANES, _MOST_DEPTH, _MOST_MARKS = 8, 4, 2200
_TICK_PX = 100
# The lanes that say most about a step.
_TELLING_KINDS = ("host_ops", "device_stream", "derived", "communication")


class _Axis:
    def __init__(self, window: tuple[int, int]) -> None:
        self.start_ns, self.end_ns = window
        self.ns_per_px = (self.end_ns - self.start_ns) / (WIDTH_PX - _GUTTER_PX)

    def place(self, spans: pl.DataFrame) -> pl.DataFrame:
        """The spans in sight, with `x` and `width` in whole pixels."""

        def to_px(column: str) -> pl.Expr:
            px = (pl.col(column) - self.start_ns) / self.ns_per_px + _GUTTER_PX
            return px.clip(_GUTTER_PX, WIDTH_PX).round().cast(pl.Int64)

        seen = (pl.col("end_ns") >= self.start_ns) & (pl.col("start_ns") <= self.end_ns)
        width = (to_px("end_ns") - to_px("start_ns")).clip(lower_bound=1)
        return spans.filter(seen).with_columns(x=to_px("start_ns"), width=width)


def timeline_picture(
    data: ProfileData, window: tuple[int, int], path: pl.DataFrame | None = None
) -> Picture:
    """With `path`, the critical path and layers are drawn, and its rows are summed by cause."""
    profile, rows, matches = data.profile, data.rows, data.matches
    axis = _Axis(window)
    bands = axis.place(matches.with_columns(end_ns=pl.col("start_ns") + pl.col("dur_ns")))
    picture = Picture(0)
    y_of_row: dict[int, int] = {}
    y = _RULER_PX
    if path is not None and path.height:
        picture.text(4, y + ROW_PX / 2, "Critical path", color=MUTED_COLOR)
        pieces = path_marks(data).block(*window, most_marks=WIDTH_PX - _GUTTER_PX)["marks"]
        ends = pl.col("start_ns") + pl.col("dur_ns")
        draw_path(picture, axis.place(pieces.with_columns(end_ns=ends)), y)
        draw_shares(picture, path, _GUTTER_PX, y + ROW_PX)
        y += 2 * ROW_PX + _LANE_GAP_PX
        runs = lane_runs(profile)["runs"].with_columns(end_ns=ends)
        if (runs := axis.place(runs)).height:
            picture.text(4, y + ROW_PX / 2, "Layers", color=MUTED_COLOR)
            draw_lane(picture, runs, y)
            y += ROW_PX + _LANE_GAP_PX
    if not bands.is_empty():
        picture.text(4, y + ROW_PX / 2, "Matches", color=MUTED_COLOR)
        _draw_bands(picture, bands, y)
        y += ROW_PX + _LANE_GAP_PX
    for track, name, depths in _lanes(profile, window):
        picture.text(4, y + ROW_PX / 2, name, room_px=_GUTTER_PX - 8, color=MUTED_COLOR)
        for depth in range(depths):
            y_of_row[int(rows.first_rows[track]) + depth] = y
            y += ROW_PX
        y += _LANE_GAP_PX
        picture.line([(0, y - _LANE_GAP_PX / 2), (WIDTH_PX, y - _LANE_GAP_PX / 2)])
    picture.height_px = y
    _draw_ruler(picture, axis)
    if y_of_row:
        block = rows.block(*window, axis.ns_per_px, list(y_of_row), _MOST_MARKS)
        marks = axis.place(block.marks).with_columns(y=pl.col("row").replace_strict(y_of_row))
        label = pl.when(pl.col("count") > 1).then(pl.format("{} slices", "count")).otherwise("name")
        draw_slices(picture, marks.with_columns(label=label))
    return picture


def _lanes(profile: Profile, window: tuple[int, int]) -> list[tuple[int, str, int]]:
    """The id, name and rows of the busiest lanes, each kind taking its turn."""
    start, end = pl.col("start_ns"), pl.col("start_ns") + pl.col("dur_ns")
    is_telling = pl.col("kind").is_in(_TELLING_KINDS)
    return (
        profile.slices.lazy()
        .filter(end >= window[0], start <= window[1])
        .group_by(id="track")
        .agg(pl.len(), depths=(pl.col("depth").max() + 1).clip(upper_bound=_MOST_DEPTH))
        .collect()
        .join(profile.tracks, on="id")
        .filter(is_telling | ~is_telling.any())
        .sort("len", "id", descending=[True, False])
        .sort(pl.int_range(pl.len()).over("kind"), "id")
        .head(_MOST_LANES)
        .sort("id")
        .select("id", "thread", "depths")
        .rows()
    )


def _draw_ruler(picture: Picture, axis: _Axis) -> None:
    picture.text(4, _RULER_PX / 2, f"From {axis.start_ns / 1e6:,.3f} ms", color=MUTED_COLOR)
    least_ns = max(_TICK_PX * axis.ns_per_px, 1)
    decade_ns = 10 ** math.floor(math.log10(least_ns))
    step_ns = next(n * decade_ns for n in (1, 2, 5, 10) if n * decade_ns >= least_ns)
    for offset_ns in range(0, int(axis.end_ns - axis.start_ns - least_ns / 2), step_ns):
        x = _GUTTER_PX + offset_ns / axis.ns_per_px
        picture.line([(x, 2), (x, _RULER_PX - 2)])
        picture.text(x + 4, _RULER_PX / 2, f"+{format_duration(offset_ns)}", color=MUTED_COLOR)


def _draw_bands(picture: Picture, bands: pl.DataFrame, y: int) -> None:
    widest = bands.sort("width", "api", descending=True).unique("x", maintain_order=True)
    label = pl.col("api").str.strip_prefix("torch_npu.")
    draw_boxes(
        picture, widest.with_columns(name="api", label=label, y=y), SERIES_COLORS[:1], "#fff"
    )
