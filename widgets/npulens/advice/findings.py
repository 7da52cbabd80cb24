"""What an advisor returns: one row for each occurrence of something to change."""

from collections.abc import Callable
from typing import TypeAlias

import polars as pl

from npulens.model.profile import Profile
from npulens.model.tables import conform

Advisor: TypeAlias = Callable[[Profile], pl.DataFrame]

# Occurrences that agree in these columns are one finding.
IDENTITY = ("advisor", "title", "source", "fit", "time_kind", "is_estimate")

OCCURRENCES = pl.Schema(
    {
        "advisor": pl.String(),
        "title": pl.String(),
        "advice": pl.String(),
        "code": pl.String(),
        "source": pl.String(),
        "fit": pl.String(),
        "time_ns": pl.Int64(),
        # Whose time `time_ns` is: "device", "host" or "idle".
        "time_kind": pl.String(),
        "is_estimate": pl.Boolean(),
        "track": pl.Int64(),
        "start_ns": pl.Int64(),
        "dur_ns": pl.Int64(),
        "slices": pl.List(pl.Int64),
    }
)


def occurrences(rows: pl.DataFrame, /, **constants: str | bool) -> pl.DataFrame:
    """`rows` in the schema above, with `constants` as further columns and null for the rest."""
    filled = rows.with_columns(**{name: pl.lit(value) for name, value in constants.items()})
    return (
        conform(filled, OCCURRENCES)
        .select(*OCCURRENCES)
        .with_columns(pl.col("is_estimate").fill_null(False))
    )
