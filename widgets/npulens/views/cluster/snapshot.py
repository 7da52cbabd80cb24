"""A still picture of the cluster view."""

import polars as pl

from npulens.model.notes import SYNTHETIC, format_duration
from npulens.ranks.job import Ranks
from npulens.ranks.lateness import who_is_late
from npulens.views.cluster.source import HEAT_PARTS, heat_cells, longest_waits
from npulens.views.core.snapshot import MUTED_COLOR, WIDTH_PX, Picture, Snapshot

_GUTTER_PX, _BAND_PX, _LINE_PX, _LABEL_PX = 150, 40, 18, 40
# More cells would not fit a picture's bytes, so neighbours share one, at their largest excess.
_MOST_COLUMNS, _MOST_ROWS = 125, 8
_SHADES = ("#eef1f5", "#c6dbef", "#8bbbe0", "#4a90cc", "#0b5aa6")


def cluster_snapshot(ranks: Ranks) -> Snapshot:
    notes = [SYNTHETIC] if ranks.is_synthetic else []
    rows = [
        {
            "Collective": row["name"],
            "Longest wait": format_duration(row["waiting_ns"]),
            "Transfer": format_duration(row["transfer_ns"]),
            "Last rank": "–" if row["last_rank"] is None else str(row["last_rank"]),
            "It was": row["doing"] or "–",
        }
        for row in longest_waits(ranks).iter_rows(named=True)
    ]
    notes += [who_is_late(ranks.lateness), ranks.alignment, *ranks.warnings]
    return Snapshot(_heat_map(ranks), rows, notes)


def _heat_map(ranks: Ranks) -> Picture | None:
    cells, strongest_ns = heat_cells(ranks)
    if cells.is_empty():
        return None
    numbers, steps = list(ranks), cells["step"].n_unique()
    columns, rows = min(len(numbers), _MOST_COLUMNS), min(steps, _MOST_ROWS)
    width, height = (WIDTH_PX - _GUTTER_PX) // columns, _BAND_PX // rows
    place = pl.col("rank").replace_strict(numbers, range(len(numbers)))
    binned = cells.group_by(
        x=_GUTTER_PX + place * columns // len(numbers) * width,
        y=pl.col("step").rle_id() * rows // steps * height,
    ).agg(pl.col("^.*_excess$").max())

    picture = Picture(2 * _LINE_PX + len(HEAT_PARTS) * (_BAND_PX + 4))
    picture.text(4, _LINE_PX / 2, "Rank", color=MUTED_COLOR)
    for column in range(0, columns, -(-_LABEL_PX // width)):
        label = str(numbers[-(-column * len(numbers) // columns)])
        picture.text(_GUTTER_PX + (column + 0.5) * width, _LINE_PX / 2, label, anchor="middle")
    for band, (part, name) in enumerate(HEAT_PARTS.items()):
        top = _LINE_PX + band * (_BAND_PX + 4)
        picture.text(4, top + _BAND_PX / 2, name, color=MUTED_COLOR)
        shade = (pl.col(f"{part}_excess") / strongest_ns * (len(_SHADES) - 1)).round().cast(pl.Int8)
        box = pl.format(
            f"M{{}} {{}}h{width - 1}v{height - 1}h-{width - 1}z", "x", pl.col("y") + top
        )
        outlines = binned.group_by(shade).agg(outline=box.sort().str.join(""))
        for level, outline in sorted(outlines.rows()):
            picture.path(outline, fill=_SHADES[level])
    legend = (
        f"Steps run down. Darkest: {format_duration(strongest_ns)} above the step's least rank."
    )
    picture.text(_GUTTER_PX, picture.height_px - _LINE_PX / 2, legend, color=MUTED_COLOR)
    return picture
