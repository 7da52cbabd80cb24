"""Matches as the match panel and the timeline's bands need them."""

import numpy as np
import polars as pl

from npulens.model.nesting import nest
from npulens.model.profile import Profile
from npulens.model.tables import as_ints, expand_ranges

PAGE_ROWS = 12_000


def match_columns(profile: Profile, matches: pl.DataFrame) -> pl.DataFrame:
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
        "api",
        "start_ns",
        "host_ns",
        "device_ns",
        "source",
        "note",
        pl.col("track").cast(pl.Int32),
        pl.col("slices").cast(pl.List(pl.Int32)),
        end_ns=pl.col("start_ns") + pl.col("dur_ns"),
        ops=ops["name"],
        band_row=_band_rows(matches),
    )


def _band_rows(matches: pl.DataFrame) -> pl.Series:
    """Matches that overlap are drawn on separate rows."""
    ordered = matches.with_row_index().sort("track", "start_ns", -pl.col("dur_ns"))
    start = as_ints(ordered["start_ns"])
    end = start + as_ints(ordered["dur_ns"])
    rows = np.zeros(matches.height, np.int32)
    may_nest = np.ones(matches.height, bool)
    rows[as_ints(ordered["index"])] = nest(as_ints(ordered["track"]), start, end, may_nest).depth
    return pl.Series(rows)


def coverage_notes(profile: Profile, matches: pl.DataFrame) -> list[str]:
    """Why there are no matches, or why their device time is missing or low."""
    if not profile.slices["name"].str.starts_with("aten::").any():
        return [
            "This profile has no aten:: ops to match. Graph mode and msprof do not record them: "
            "profile in eager mode with ProfilerActivity.CPU among the activities."
        ]
    if matches.is_empty():
        return ["No run of top-level ops in this profile fits an affinity rule."]
    total, unlinked = profile.kernels.height, profile.kernels["launcher"].null_count()
    if not total:
        return ["No kernels were recorded, so device time is unknown."]
    if unlinked:
        return [f"{unlinked:,} of {total:,} kernels have no recorded launch and count in no match."]
    return []
