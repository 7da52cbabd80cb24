"""The matches as rows of a still picture."""

import polars as pl


def match_totals(matches: pl.DataFrame) -> pl.DataFrame:
    """api, len, host_ns and device_ns, the most time first."""
    device = pl.when(pl.col("device_ns").count() > 0).then(pl.col("device_ns").sum())
    return (
        matches.group_by("api")
        .agg(pl.len(), pl.col("host_ns").sum(), device)
        .sort("device_ns", "host_ns", "api", descending=True, nulls_last=True)
    )
