"""The change in a time per step, judged against the spread between steps."""

from typing import NamedTuple

import numpy as np
import polars as pl

# Two-sided 95% points of Student's t, by degrees of freedom.
_CRITICAL_T = {1: 12.706, 1.5: 6.017, 2: 4.303, 3: 3.182, 5: 2.571, 10: 2.228, 30: 2.042, 1e9: 1.96}
# Steps of one run agree more closely than two runs do, so a steady difference can still be drift.
_LEAST_SHARE = 0.02


class Samples(NamedTuple):
    # group, step, count, ns. A group that is absent from a step took no time in it.
    rows: pl.DataFrame
    steps: int


def changes(before: Samples, after: Samples, *, absent_is_zero: bool = True) -> pl.DataFrame:
    """One row per group, the largest change first. docs/compare.md describes the columns.

    A run with no rows at all did not record the subject, and its figures are null.
    """
    table = _per_step(before, "before").join(
        _per_step(after, "after"), on="group", how="full", coalesce=True, nulls_equal=True
    )
    for side, samples in (("before", before), ("after", after)):
        if absent_is_zero and samples.rows.height:
            table = table.with_columns(pl.col(f"^{side}_.*$").fill_null(0))
        if samples.steps < 2:
            table = table.with_columns(pl.lit(None, pl.Float64).alias(f"{side}_spread_ns"))
    before_ns, change_ns = pl.col("before_ns"), pl.col("change_ns")
    return (
        table.with_columns(
            change_ns=pl.col("after_ns") - before_ns,
            noise_ns=_noise_ns(table, before.steps, after.steps),
        )
        .with_columns(change=pl.when(before_ns > 0).then(change_ns / before_ns), verdict=_verdict())
        .with_columns(pl.col("^.*_ns$").round().cast(pl.Int64))
        .select(
            *("group", "before_ns", "after_ns", "change_ns", "change", "noise_ns", "verdict"),
            *("before_count", "after_count", "before_spread_ns", "after_spread_ns"),
        )
        .sort(-change_ns.abs(), -pl.coalesce("before_ns", "after_ns"), "group", nulls_last=True)
    )


def _per_step(samples: Samples, side: str) -> pl.DataFrame:
    ns, steps = pl.col("ns"), samples.steps
    mean = ns.sum() / steps
    squares = ((ns - mean) ** 2).sum() + (steps - pl.len()) * mean**2
    return (
        samples.rows.group_by("group", "step")
        .agg(pl.col("count", "ns").cast(pl.Float64).sum())
        .group_by("group")
        .agg(
            mean.alias(f"{side}_ns"),
            (pl.col("count").sum() / steps).alias(f"{side}_count"),
            (squares / max(steps - 1, 1)).sqrt().alias(f"{side}_spread_ns"),
        )
    )


def _noise_ns(table: pl.DataFrame, before_steps: int, after_steps: int) -> pl.Series:
    """Half the width of Welch's 95% interval for the change, or the least change that counts."""
    before = pl.col("before_spread_ns") ** 2 / before_steps
    after = pl.col("after_spread_ns") ** 2 / after_steps
    inverse_freedom = (
        before**2 / max(before_steps - 1, 1) + after**2 / max(after_steps - 1, 1)
    ) / (before + after) ** 2
    freedoms, points = np.array(sorted(_CRITICAL_T.items(), reverse=True)).T
    # The logarithm of t is nearly linear in the inverse of the degrees of freedom.
    inverses = table.select(inverse_freedom.fill_nan(0).fill_null(0)).to_series()
    t = pl.Series(np.exp(np.interp(inverses, 1 / freedoms, np.log(points))))
    least_ns = pl.col("before_ns") * _LEAST_SHARE
    return table.select(((before + after).sqrt() * t).clip(lower_bound=least_ns)).to_series()


def _verdict() -> pl.Expr:
    change_ns, noise_ns = pl.col("change_ns"), pl.col("noise_ns")
    cases = {
        "gone": (pl.col("after_count") == 0) & change_ns.is_not_null(),
        "new": (pl.col("before_count") == 0) & change_ns.is_not_null(),
        "noise": change_ns.abs() <= noise_ns,
        "faster": change_ns < -noise_ns,
        "slower": change_ns > noise_ns,
    }
    return pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in cases.items())
