"""The heat map's cells: how each rank spent each step, beside its peers."""

import polars as pl

from npulens.ranks.job import Ranks

HEAT_PARTS = {
    "computing_ns": "Compute",
    "exposed_communication_ns": "Exposed communication",
    "free_ns": "Free",
}
# Below this share of a step, a difference between ranks is never drawn at full strength.
_FAINT_SHARE = 0.1


def heat_cells(ranks: Ranks) -> tuple[pl.DataFrame, float]:
    """A row per rank and step, and the excess in nanoseconds that gets the strongest colour.

    Each part has an `_excess` column: its time above the least of its stage in that step.
    """
    cells = (
        ranks._gathered("breakdown")
        .group_by("rank", "step")
        .agg(pl.col("dur_ns", *HEAT_PARTS).sum())
        .join(ranks.stages.select("rank", "stage"), on="rank")
        .sort("step", "rank")
    )
    parts = pl.col(*HEAT_PARTS)
    cells = cells.with_columns((parts - parts.min().over("step", "stage")).name.suffix("_excess"))
    largest = pl.max_horizontal(
        pl.col("^.*_excess$").max(), pl.col("dur_ns").median() * _FAINT_SHARE, 1
    )
    return cells.drop("stage"), cells.select(largest).item()
