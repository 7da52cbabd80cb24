"""The Layers panel and the lane of layers as still pictures."""

import polars as pl

from npulens.advice.kernel_kinds import short_name
from npulens.analysis.layer_summary import OUTSIDE, OUTSIDE_COMMUNICATION, LayerSummary
from npulens.model.notes import counted, format_duration
from npulens.views.core.snapshot import (
    MOST_ROWS,
    MUTED_COLOR,
    TEXT_COLOR,
    WIDTH_PX,
    Picture,
    Snapshot,
)
from npulens.views.core.snapshot_parts import draw_boxes, profile_notes
from npulens.views.layers.questions import why_none

# As in js/layers/parts.ts.
_PARTS = {
    "attention": ("attention", "#2f7fd1"),
    "mlp": ("MLP", "#21a08a"),
    "experts": ("experts", "#8b62c9"),
    "norm": ("norm", "#cc79a7"),
    "communication": ("communication", "#e08a1e"),
    "other": ("other", "#8a6d00"),
    OUTSIDE: ("outside the layers", "#8b93a1"),
    OUTSIDE_COMMUNICATION: ("communication outside", "#e7cab1"),
}
# As in js/layers/layers.css.
_PHASE_COLORS = {"forward": "#a9c9ee", "recomputed": "#d9dde3", "backward": "#cbb8ea"}
_KEY_PX, _KEYS_IN_LINE, _LINE_PX = 225, 4, 18
_LEAST_SHOWN = 0.001
_CHART_PX, _WIDEST_BAR_PX, _LABEL_PX = 90, 60, 30


def layers_snapshot(summary: LayerSummary, utilisation: pl.DataFrame) -> Snapshot:
    """`utilisation` has the rows of the steps that are covered."""
    notes = profile_notes(summary.profile)
    if summary.runs.is_empty():
        return Snapshot(notes=[why_none(summary), *notes])
    picture = Picture(0)
    phase = summary.layers["phase"][0]
    y = _draw_parts(picture, summary.parts)
    picture.height_px = _draw_layers(picture, summary.layers.filter(phase=phase), y + 6)
    lead = f"{_headline(summary)}{_utilisation(utilisation)}"
    return Snapshot(picture, _kernel_rows(summary, phase), notes, lead=lead)


def draw_lane(picture: Picture, runs: pl.DataFrame, y: int) -> None:
    """Runs with a phase, layer, x and width, as one row of a timeline."""
    boxes = runs.unique("x", keep="last", maintain_order=True).with_columns(
        name="phase", label=pl.format("Layer {}", "layer"), y=y
    )
    for phase, color in _PHASE_COLORS.items():
        draw_boxes(picture, boxes.filter(phase=phase), (color,), TEXT_COLOR)


def _headline(summary: LayerSummary) -> str:
    is_outside = pl.col("part").is_in([OUTSIDE, OUTSIDE_COMMUNICATION])
    inside_ns = int(summary.parts.filter(~is_outside)["dur_ns"].sum())
    total_ns = int(summary.parts["dur_ns"].sum())
    kinds = summary.steps["kind"].drop_nulls().head(1).to_list()
    step = " ".join([*["mean"] * (summary.steps.height > 1), *kinds, "step"])
    work = "device" if summary.profile.kernels.height else "host op"
    return (
        f"{counted(summary.runs['layer'].n_unique(), 'layer')}: {format_duration(inside_ns)} of "
        f"the {format_duration(total_ns)} of {work} time in the "
        f"{step if summary.steps.height else 'capture'}."
    )


def _utilisation(rows: pl.DataFrame) -> str:
    if not (rows := rows.drop_nulls("utilisation")).height:
        return ""
    means = rows.select(pl.col("utilisation", "known_share").dot("dur_ns") / pl.sum("dur_ns"))
    share, known = means.row(0)
    shown = f"{share:.1%}" if share >= _LEAST_SHOWN else f"under {_LEAST_SHOWN:.1%}"
    return f" Model FLOPs utilisation is {shown}; FLOPs are known for {known:.0%} of kernel time."


def _draw_parts(picture: Picture, parts: pl.DataFrame) -> int:
    total_ns, x = parts["dur_ns"].sum(), 0.0
    for place, (part, dur_ns) in enumerate(parts.iter_rows()):
        label, color = _PARTS[part]
        picture.box(x, 2, WIDTH_PX * dur_ns / total_ns, 14, color)
        x += WIDTH_PX * dur_ns / total_ns
        line, column = divmod(place, _KEYS_IN_LINE)
        left, top = column * _KEY_PX, 24 + line * _LINE_PX
        picture.box(left, top, 9, 9, color)
        text = f"{label} {format_duration(dur_ns)} ({dur_ns / total_ns:.0%})"
        picture.text(left + 13, top + 4, text)
    return 22 + -(-parts.height // _KEYS_IN_LINE) * _LINE_PX


def _draw_layers(picture: Picture, layers: pl.DataFrame, y: int) -> int:
    longest_ns = max(layers["work_ns"].to_list())
    title = f"Each {layers['phase'][0]} layer's median run, up to {format_duration(longest_ns)}"
    picture.text(0, y + 8, title, color=MUTED_COLOR)
    base = y + _LINE_PX + _CHART_PX
    bar_px = min(WIDTH_PX / layers.height, _WIDEST_BAR_PX)
    for place, row in enumerate(layers.iter_rows(named=True)):
        top = float(base)
        for part, (_, color) in _PARTS.items():
            if dur_ns := row.get(f"{part}_ns"):
                height = _CHART_PX * dur_ns / longest_ns
                top -= height
                picture.box(place * bar_px, top, bar_px * 0.85, height, color)
        if place % -(-_LABEL_PX // bar_px) == 0:
            middle = (place + 0.425) * bar_px
            picture.text(middle, base + 9, str(row["layer"]), anchor="middle", color=MUTED_COLOR)
    return base + _LINE_PX


def _kernel_rows(summary: LayerSummary, phase: str) -> list[dict[str, str]]:
    name = short_name(pl.col("name")) if summary.profile.kernels.height else pl.col("name")
    totals = (
        summary.typical.filter(phase=phase)
        .group_by("layer", name, "part")
        .agg(pl.len(), pl.sum("dur_ns"))
        .sort("dur_ns", "name", descending=True)
    )
    return [
        {
            f"In the typical layer ({layer})": kernel,
            "Part": _PARTS[part][0],
            "Count": str(count),
            "Time": format_duration(dur_ns),
        }
        for layer, kernel, part, count, dur_ns in totals.head(MOST_ROWS).iter_rows()
    ]
