"""The critical path in a still picture."""

import polars as pl

from npulens.views.core.snapshot import LINE_COLOR, MUTED_COLOR, TEXT_COLOR, Picture
from npulens.views.core.snapshot_parts import ROW_PX, draw_boxes

# As in js/path/causes.ts.
_COLORS = {
    "host": "#8b62c9",
    "compute": "#2f7fd1",
    "communication": "#e08a1e",
    "copy": "#21a08a",
    "launch": MUTED_COLOR,
    "unexplained": LINE_COLOR,
}
_KEY_PX = 140
_LEAST_NAMED_SHARE = 0.005


def draw_path(picture: Picture, marks: pl.DataFrame, y: int) -> None:
    """Marks with a cause, x and width, as one row."""
    # Neighbours of one cause become one box, so that no seam shows between them.
    right = pl.col("x") + pl.col("width")
    is_apart = (pl.col("cause") != pl.col("cause").shift()) | (pl.col("x") > right.shift())
    runs = marks.group_by(run=is_apart.fill_null(True).cum_sum(), maintain_order=True).agg(
        pl.first("x"), name=pl.first("cause"), width=right.max() - pl.first("x")
    )
    for cause, color in _COLORS.items():
        if (own := runs.filter(name=cause)).height:
            ink = TEXT_COLOR if color == LINE_COLOR else "#fff"
            draw_boxes(picture, own.with_columns(label="name", y=y), (color,), ink)


def draw_shares(picture: Picture, path: pl.DataFrame, x: int, y: int) -> None:
    """The key to the colours, with each cause's share of these rows of `critical_path`."""
    shares = (
        path.group_by("cause")
        .agg(share=pl.sum("dur_ns") / path["dur_ns"].sum())
        .filter(pl.col("share") >= _LEAST_NAMED_SHARE)
        .sort("share", "cause", descending=True)
    )
    for place, (cause, share) in enumerate(shares.head(5).iter_rows()):
        left = x + place * _KEY_PX
        picture.box(left, y + 3, 9, 9, _COLORS[cause])
        picture.text(left + 13, y + ROW_PX / 2, f"{cause} {share:.0%}")
