"""A still picture of a roofline."""

import math

import polars as pl

from npulens.analysis.flops import KINDS
from npulens.analysis.roofline import roofline
from npulens.chips.chip import Chip
from npulens.model.notes import SYNTHETIC, format_duration
from npulens.model.profile import Profile
from npulens.views.core.snapshot import (
    MUTED_COLOR,
    SERIES_COLORS,
    WIDTH_PX,
    Picture,
    Snapshot,
)

_HEIGHT_PX, _MARGIN_PX = 320, 44
_MOST_DOTS = 500


def roofline_snapshot(profile: Profile, chip: Chip | None, ceilings: dict[str, float]) -> Snapshot:
    frame = roofline(profile, chip=chip, ceilings=ceilings)
    notes = [SYNTHETIC] if profile.capture.is_synthetic else []
    if frame.is_empty():
        return Snapshot(notes=[*notes, "No kernel has shapes that give its FLOPs."])
    rows = [
        {
            "Operator": f"{row['op_type']} {row['dtype']}",
            "Time": format_duration(row["dur_ns"]),
            "TFLOPS": f"{row['tflops']:.3g}",
            "Limit": row["limit"] or "unknown",
            "Busiest pipe": f"{row['busiest_pipe']}, {row['pipe_share']:.0%}"
            if row["busiest_pipe"]
            else "not recorded",
            "Roof": f"{row['bound']}, {row['roof_share']:.0%} reached"
            if row["bound"]
            else "unknown",
        }
        for row in frame.head(8).iter_rows(named=True)
    ]
    coverage = f"{frame['time_share'].sum():.0%} of kernel time. FLOPs and roofs are estimates."
    return Snapshot(_roofline_picture(frame.head(_MOST_DOTS)), rows, [*notes, coverage])


def _roofline_picture(frame: pl.DataFrame) -> Picture:
    """A dot for each group, with a stem up to its roof."""
    frame = frame.with_columns(roof=pl.coalesce(pl.col("tflops") / pl.col("roof_share"), "tflops"))
    across, up = _decades(frame["intensity"]), _decades(pl.concat([frame["tflops"], frame["roof"]]))

    def x_px(intensity: float) -> float:
        share = (math.log10(intensity) - across[0]) / (len(across) - 1)
        return _MARGIN_PX + share * (WIDTH_PX - 2 * _MARGIN_PX)

    def y_px(tflops: float) -> float:
        share = (up[-1] - math.log10(tflops)) / (len(up) - 1)
        return _MARGIN_PX + share * (_HEIGHT_PX - 2 * _MARGIN_PX)

    picture = Picture(_HEIGHT_PX)
    for tflops in (10.0**power for power in up):
        picture.line([(_MARGIN_PX, y_px(tflops)), (WIDTH_PX - _MARGIN_PX, y_px(tflops))])
        picture.text(_MARGIN_PX - 4, y_px(tflops), f"{tflops:g}", anchor="end")
    for intensity in (10.0**power for power in across):
        picture.text(x_px(intensity), _HEIGHT_PX - 32, f"{intensity:g}", anchor="middle")
    caption = "TFLOPS against FLOPs per byte. Area is time, and a stem leads to the group's roof."
    picture.text(WIDTH_PX / 2, _HEIGHT_PX - 12, caption, anchor="middle", color=MUTED_COLOR)
    colors = dict(zip(KINDS, SERIES_COLORS, strict=False))
    for slot, kind in enumerate(frame["kind"].unique(maintain_order=True)):
        picture.text(_MARGIN_PX + 100 * slot, 16, f"● {kind}", color=colors[kind])
    for row in frame.iter_rows(named=True):
        x, y = x_px(row["intensity"]), y_px(row["tflops"])
        picture.line([(x, y), (x, y_px(row["roof"]))], MUTED_COLOR)
        radius = max(2, 10 * math.sqrt(row["dur_ns"] / frame["dur_ns"][0]))
        picture.dot(x, y, radius, colors[row["kind"]])
    return picture


def _decades(values: pl.Series) -> range:
    """The powers of ten from below the least value to above the greatest."""
    ordered = values.sort().log10()
    return range(math.floor(ordered[0]), math.floor(ordered[-1]) + 2)
