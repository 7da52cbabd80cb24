"""Set operations on spans of time."""

import polars as pl


def union(spans: pl.DataFrame) -> pl.DataFrame:
    """The disjoint spans, as `start_ns` and `dur_ns` in order, that cover the same time."""
    start, end = pl.col("start_ns"), pl.col("end_ns")
    return (
        spans.select(start, end_ns=start + pl.col("dur_ns"))
        .sort(start)
        .group_by(run=(start > end.cum_max().shift()).fill_null(True).cum_sum())
        .agg(start.min(), end.max())
        .sort(start)
        .select(start, dur_ns=end - start)
    )
