"""A still picture of a reduce: its axes, and the block that they merge into."""

from collections.abc import Sequence

from npulens.graphs.passes.reduce_block import ReduceBlock
from npulens.views.core.snapshot import (
    LINE_COLOR,
    MUTED_COLOR,
    SERIES_COLORS,
    WIDTH_PX,
    Picture,
    Snapshot,
)

_KEPT, _REDUCED = "#d7e5f6", "#f8e2b2"
_LABEL_PX, _AXIS_PX, _ROW_PX = 90, 100, 38


def reduce_snapshot(block: ReduceBlock) -> Snapshot:
    picture = Picture(3 * (_ROW_PX + 8))
    axes = [(size, axis in block.axes) for axis, size in enumerate(block.shape)]
    _draw_axes(picture, 0, "Axes", axes)
    _draw_axes(picture, 1, "Merged", [(group.size, group.is_reduced) for group in block._tile])
    _draw_row(picture, block.waste)
    return Snapshot(picture, notes=[f"An estimate. {block}.", *block.advice()])


def _start_row(picture: Picture, row: int, label: str) -> float:
    top = row * (_ROW_PX + 8) + 4
    picture.text(4, top + _ROW_PX / 2, label, color=MUTED_COLOR)
    return top


def _draw_axes(picture: Picture, row: int, label: str, axes: Sequence[tuple[object, bool]]) -> None:
    top = _start_row(picture, row, label)
    if not axes:
        picture.text(_LABEL_PX, top + _ROW_PX / 2, "Only axes of size 1 are reduced.")
    for place, (size, is_reduced) in enumerate(axes):
        left = _LABEL_PX + place * _AXIS_PX
        x, width = left + _AXIS_PX / 2 - 2, _AXIS_PX - 4
        picture.box(left, top, width, _ROW_PX, _REDUCED if is_reduced else _KEPT)
        picture.text(x, top + 12, str(size), room_px=width, anchor="middle")
        kind = "reduced" if is_reduced else "kept"
        picture.text(x, top + 27, kind, anchor="middle", color=MUTED_COLOR)


def _draw_row(picture: Picture, waste: float | None) -> None:
    top = _start_row(picture, 2, "One row")
    if waste is None:
        picture.text(_LABEL_PX, top + _ROW_PX / 2, "Its padding depends on a symbolic size.")
        return
    width = WIDTH_PX - _LABEL_PX - 14
    picture.box(_LABEL_PX, top + 18, width, 16, LINE_COLOR)
    picture.box(_LABEL_PX, top + 18, width * (1 - waste), 16, SERIES_COLORS[0])
    picture.text(_LABEL_PX, top + 8, f"{1 - waste:.1%} data")
    picture.text(_LABEL_PX + width, top + 8, f"{waste:.1%} padding", anchor="end")
