"""A still picture of a chip."""

import polars as pl

from npulens.chips.chip import Chip
from npulens.views.core.snapshot import (
    Snapshot,
)


def chip_snapshot(chip: Chip | None, *, is_guess: bool) -> Snapshot:
    if chip is None:
        return Snapshot(notes=["The profile does not show an Ascend chip."])
    sized = chip.memories.filter("is_present", pl.col("bytes").is_not_null())
    rows = [
        {"Memory": memory, "Bytes": f"{size:,}", "Role": role, "Basis": basis}
        for memory, size, role, basis, _ in sized.sort("bytes", descending=True).iter_rows()
    ]
    guess = ["The profile does not name its chip. This is the likeliest."] if is_guess else []
    return Snapshot(rows=rows, notes=[*guess, *repr(chip).splitlines()])
