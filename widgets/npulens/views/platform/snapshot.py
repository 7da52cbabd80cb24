"""A still picture of a chip: its main buffers and units, and how busy its pipes were."""

from collections.abc import Sequence

import polars as pl

from npulens.chips.chip import Chip
from npulens.views.core.snapshot import LINE_COLOR, MUTED_COLOR, Picture, Snapshot
from npulens.views.platform.metrics import Metrics

_HEIGHT_PX, _BLOCK_PX = 256, 84
_SHARED, _CUBE_SIDE, _VECTOR_SIDE, _UNIT = "#e6e9ee", "#d7e5f6", "#d3ece5", "#ffffff"
# Each block's left, top, height and colour.
_BLOCKS = {
    "GM": (4, 26, 224, _SHARED),
    "L2": (100, 26, 224, _SHARED),
    "L1": (290, 52, 96, _CUBE_SIDE),
    "L0A": (470, 52, 44, _CUBE_SIDE),
    "L0B": (470, 104, 44, _CUBE_SIDE),
    "Cube": (640, 52, 96, _UNIT),
    "L0C": (800, 52, 96, _CUBE_SIDE),
    "UB": (290, 190, 60, _VECTOR_SIDE),
    "Vector": (640, 190, 60, _UNIT),
}
_UNIT_PIPES = {"Cube": "aic_mac", "Vector": "aiv_vec"}
# Level arrows: the two blocks, the height, and the pipe that moves the data.
_ARROWS = (
    ("L2", "L1", 100, "aic_mte2"),
    ("L1", "L0A", 74, "aic_mte1"),
    ("L1", "L0B", 126, "aic_mte1"),
    ("L0A", "Cube", 74, None),
    ("L0B", "Cube", 126, None),
    ("Cube", "L0C", 100, None),
    ("L2", "UB", 208, "aiv_mte2"),
    ("UB", "L2", 238, "aiv_mte3"),
    ("UB", "Vector", 208, None),
    ("Vector", "UB", 238, None),
)


def chip_snapshot(chip: Chip | None, metrics: Metrics | None, notes: list[str]) -> Snapshot:
    if chip is None:
        return Snapshot(notes=["The profile does not show an Ascend chip."])
    sized = chip.memories.filter("is_present", pl.col("bytes").is_not_null())
    rows = [
        {"Memory": memory, "Bytes": f"{size:,}", "Role": role, "Basis": basis}
        for memory, size, role, basis, _ in sized.sort("bytes", descending=True).iter_rows()
    ]
    measures = metrics["measures"] if metrics else []
    busy = {each["name"]: each["part"] / each["whole"] for each in measures if each["whole"]}
    return Snapshot(_picture(chip, busy), rows, [*notes, *repr(chip).splitlines()])


def _picture(chip: Chip, busy: dict[str, float]) -> Picture:
    def share(pipe: str) -> str:
        # A unified core has one of each pipe, filed under the cube's name.
        name = pipe if chip.has_split_cores or pipe in busy else pipe.replace("aiv", "aic")
        return f"{busy[name]:.0%} busy" if name in busy else ""

    picture = Picture(_HEIGHT_PX)
    picture.text(4, 12, f"{chip.name}: the main buffers and paths of one core", color=MUTED_COLOR)
    for name, (left, top, height, fill) in _BLOCKS.items():
        fact = share(_UNIT_PIPES[name]) if name in _UNIT_PIPES else _size(chip.memory_bytes(name))
        x, y = left + _BLOCK_PX / 2, top + height / 2
        picture.box(
            left, top, _BLOCK_PX, height, fill, MUTED_COLOR if fill == _UNIT else LINE_COLOR
        )
        picture.text(x, y - 7 * bool(fact), name, anchor="middle")
        picture.text(x, y + 8, fact, anchor="middle", color=MUTED_COLOR)
    for source, target, y, pipe in _ARROWS:
        from_x, to_x = _BLOCKS[source][0], _BLOCKS[target][0]
        from_x, to_x = (from_x + _BLOCK_PX, to_x) if from_x < to_x else (from_x, to_x + _BLOCK_PX)
        _arrow(picture, [(from_x, y), (to_x, y)], pipe and f"{pipe[4:].upper()} {share(pipe)}")
    if chip.has_direct_path("L0C", "GM", inferred=True):
        x = _BLOCKS["L0C"][0] + _BLOCK_PX / 2
        outlet = [(x, 52), (x, 38), (_BLOCKS["L2"][0] + _BLOCK_PX, 38)]
        _arrow(picture, outlet, f"Fixpipe {share('aic_fixpipe')}" * chip.has_fixpipe)
    return picture


def _arrow(picture: Picture, points: Sequence[tuple[float, float]], label: str | None) -> None:
    """Its last stretch is level, and carries the label."""
    (from_x, _), (x, y) = points[-2:]
    picture.line(points, MUTED_COLOR)
    back = 7 if from_x > x else -7
    picture.path(f"M{x} {y}l{back} -3.5v7z", fill=MUTED_COLOR)
    picture.text((from_x + x) / 2, y - 9, label or "", anchor="middle")


def _size(size_bytes: int | None) -> str:
    if not size_bytes:
        return "unknown" if size_bytes is None else "none"
    power = min((size_bytes.bit_length() - 1) // 10, 3)
    return f"{size_bytes / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"
