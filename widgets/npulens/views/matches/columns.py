"""Matches as the match panel and the timeline's bands need them."""

from typing import Annotated, TypeAlias

import numpy as np
import polars as pl

from npulens.advice.coverage import coverage_notes
from npulens.advice.matching.ops.costs import step_lengths
from npulens.model.nesting import nest
from npulens.model.profile import Profile
from npulens.model.tables import as_ints, expand_ranges
from npulens.views.core.questions import Columns

PAGE_ROWS = 8_000

_TEXTS = (
    "api",
    "source",
    "module",
    "fit",
    "fit_reason",
    "note",
    "code",
    "numerics",
    "hidden",
    "evidence",
)
_NUMBERS = ("start_ns", "host_ns", "device_ns", "backward_host_ns", "backward_device_ns", "kernels")

MatchColumns: TypeAlias = Annotated[
    pl.DataFrame,
    Columns(
        **dict.fromkeys(_TEXTS, pl.String),
        **dict.fromkeys(_NUMBERS, pl.Int64),
        track=pl.Int32,
        slices=pl.List(pl.Int32),
        end_ns=pl.Int64,
        ops=pl.String,
        band_row=pl.Int32,
    ),
]


def match_columns(profile: Profile, matches: pl.DataFrame) -> MatchColumns:
    """The rows of `matches`, in their order, with the ops' names and the row of each band."""
    lengths = as_ints(matches["slices"].list.len())
    owner, _ = expand_ranges(np.zeros_like(lengths), lengths)
    names = profile.slices["name"].gather(matches["slices"].explode(empty_as_null=False))
    ops = (
        pl.DataFrame({"owner": owner, "name": names.str.strip_prefix("aten::")})
        .group_by("owner", maintain_order=True)
        .agg(pl.col("name").str.join(" › "))
    )
    return matches.select(
        pl.col(*_TEXTS, *_NUMBERS),
        pl.col("track").cast(pl.Int32),
        pl.col("slices").cast(pl.List(pl.Int32)),
        end_ns=pl.col("start_ns") + pl.col("dur_ns"),
        ops=ops["name"],
        band_row=_band_rows(matches),
    )


def later_pages(matches: pl.DataFrame) -> list[dict[str, object]]:
    """The arguments that ask for each page but the first, which is in the summary."""
    return [{"offset": offset} for offset in range(PAGE_ROWS, matches.height, PAGE_ROWS)]


def match_summary(profile: Profile, matches: pl.DataFrame) -> dict[str, object]:
    return {
        "match_count": matches.height,
        "hidden_count": matches["hidden"].count(),
        "steps_ns": step_lengths(profile)["step_ns"].sum(),
        "match_notes": coverage_notes(profile),
    }


def _band_rows(matches: pl.DataFrame) -> pl.Series:
    """Matches that overlap are drawn on separate rows."""
    ordered = matches.with_row_index().sort("track", "start_ns", -pl.col("dur_ns"))
    start = as_ints(ordered["start_ns"])
    end = start + as_ints(ordered["dur_ns"])
    rows = np.zeros(matches.height, np.int32)
    may_nest = np.ones(matches.height, bool)
    rows[as_ints(ordered["index"])] = nest(as_ints(ordered["track"]), start, end, may_nest).depth
    return pl.Series(rows)
