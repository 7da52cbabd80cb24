"""Instant events, as the timeline's ruler shows them."""

import polars as pl

from npulens.model.profile import Profile

_MOST_MARKS = 5_000


def instant_marks(profile: Profile) -> pl.DataFrame:
    """name, time_ns and count. Of too many, the first in each span of time stands for the rest."""
    is_crowded = profile.instants.height > _MOST_MARKS
    span_ns = profile.duration_ns // _MOST_MARKS + 1
    mark = pl.col("time_ns") // span_ns if is_crowded else pl.int_range(pl.len())
    return (
        profile.instants.filter(pl.col("time_ns").is_between(0, profile.duration_ns))
        .group_by(mark.alias("mark"), maintain_order=True)
        .agg(pl.col("name", "time_ns").first(), count=pl.len())
        .drop("mark")
    )
