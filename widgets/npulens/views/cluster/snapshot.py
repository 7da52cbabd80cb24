"""A still picture of the cluster view."""

import polars as pl

from npulens.model.notes import SYNTHETIC, format_duration
from npulens.ranks.job import Ranks
from npulens.ranks.lateness import who_is_late
from npulens.views.cluster.diagnosis import listed_findings
from npulens.views.cluster.heat import HEAT_PARTS, heat_cells
from npulens.views.cluster.pipeline import charts_of, spans_of
from npulens.views.cluster.source import urgent_first
from npulens.views.core.snapshot import MUTED_COLOR, WIDTH_PX, Picture, Snapshot

_GUTTER_PX, _BAND_PX, _LINE_PX, _LABEL_PX = 150, 40, 18, 40
# More cells would not fit a picture's bytes, so neighbours share one, at their largest excess.
_MOST_COLUMNS, _MOST_ROWS = 125, 8
_SHADES = ("#eef1f5", "#c6dbef", "#8bbbe0", "#4a90cc", "#0b5aa6")
# In the order of drawing, and as in js/cluster/pipeline-shapes.ts.
_SPANS = {
    "other": ("other compute", "#b9aee0"),
    "forward": ("forward", "#86b8ea"),
    "backward": ("backward", "#7cc9ad"),
    "wait": ("wait", "#d9dde3"),
    "collective": ("collective", "#f0b862"),
    "send": ("send", "#c4500a"),
    "path": ("critical path", "#d1245e"),
}
_LEGEND_STEP_PX = 100


def cluster_snapshot(ranks: Ranks) -> Snapshot:
    rows = [
        {
            "Finding": row["title"],
            "Where": row["where"],
            "Predicted saving per step": {None: "unknown", 0: "nothing"}.get(row["saving_ns"])
            or f"~{ranks._facts.per_step(row['saving_ns'])}",
        }
        for row in listed_findings(ranks).iter_rows(named=True)
    ]
    warnings = urgent_first(ranks.warnings)
    notes = [SYNTHETIC] * ranks.is_synthetic
    notes += [*warnings[:2], who_is_late(ranks.lateness), *warnings[2:], ranks.alignment]
    return Snapshot(_pipeline(ranks) or _heat_map(ranks), rows, notes, lead=ranks.verdict)


def _pipeline(ranks: Ranks) -> Picture | None:
    """The last step, in whole pixels."""
    charts = charts_of(ranks)
    if not charts or not ranks.steps["dur_ns"].last():
        return None
    numbers, stages = charts[0]["ranks"], charts[0]["stages"]
    step, start_ns, dur_ns = ranks.steps.row(-1)
    width = WIDTH_PX - _GUTTER_PX - 4

    def to_px(time_ns: pl.Expr) -> pl.Expr:
        return (
            ((time_ns - int(start_ns)) / int(dur_ns) * width).round().clip(0, width).cast(pl.Int64)
        )

    left, right, top = pl.col("left"), pl.col("right"), pl.col("top")
    row = pl.col("rank").replace_strict(numbers, range(len(numbers)))
    is_thin = (pl.col("kind") == "path") | pl.col("is_overlapped").fill_null(False)
    boxes = (
        spans_of(ranks, numbers)
        .select(
            "kind",
            left=to_px(pl.col("start_ns")),
            right=to_px(pl.col("start_ns") + pl.col("dur_ns")),
            top=(row + 1) * _LINE_PX + pl.col("is_overlapped").fill_null(False) * 12,
            height=pl.when(is_thin).then(3).otherwise(_LINE_PX - 3),
        )
        .filter(right > left)
    )
    box = pl.format(
        "M{} {}H{}v{}H{}z", left + _GUTTER_PX, top, right + _GUTTER_PX, "height", left + _GUTTER_PX
    )
    outlines = dict(boxes.group_by("kind").agg(box.str.join("")).rows())

    picture = Picture((len(numbers) + 2) * _LINE_PX)
    picture.text(4, _LINE_PX / 2, "Capture" if step is None else f"Step {step}", color=MUTED_COLOR)
    picture.text(_GUTTER_PX, _LINE_PX / 2, "0", color=MUTED_COLOR)
    picture.text(
        WIDTH_PX - 4, _LINE_PX / 2, format_duration(dur_ns), anchor="end", color=MUTED_COLOR
    )
    for place, (rank, stage) in enumerate(zip(numbers, stages, strict=True), start=1):
        middle = (place + 0.4) * _LINE_PX
        picture.text(4, middle, f"Stage {stage}, rank {rank}")
    legend_y = picture.height_px - _LINE_PX / 2
    drawn = [(outlines[kind], *_SPANS[kind]) for kind in _SPANS if kind in outlines]
    for place, (_, label, color) in enumerate(drawn):
        picture.box(_GUTTER_PX + place * _LEGEND_STEP_PX, legend_y - 4, 9, 9, color)
        picture.text(_GUTTER_PX + place * _LEGEND_STEP_PX + 13, legend_y, label, color=MUTED_COLOR)
    if any(ranks._summaries[rank].capture.has_only_collectives for rank in numbers):
        picture.text(4, legend_y, "Blank: not recorded", color=MUTED_COLOR)
    for outline, _, color in drawn:
        picture.path(outline, fill=color)
    return picture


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
