"""The change in a time per step, judged against the spread between steps and the runs' drift."""

from typing import NamedTuple

import numpy as np
import polars as pl

from npulens.comparison.drift import Drift

# Two-sided 95% points of Student's t, by degrees of freedom.
_CRITICAL_T = {1: 12.706, 1.5: 6.017, 2: 4.303, 3: 3.182, 5: 2.571, 10: 2.228, 30: 2.042, 1e9: 1.96}
# Steps of one run agree more closely than two runs do, so a steady difference can still be drift.
_LEAST_SHARE = 0.02
_STEPS_FOR_QUARTILES = 5


class Samples(NamedTuple):
    # group, step, count, ns. A group that is absent from a step took no time in it.
    rows: pl.DataFrame
    steps: int
    # The times are a stand-in's, so no change in them is a gain or a loss.
    is_stand_in: bool = False


def changes(
    before: Samples,
    after: Samples,
    *,
    absent_is_zero: bool = True,
    drift: Drift | None = None,
    most_drift_ns: pl.Expr | None = None,
) -> pl.DataFrame:
    """One row per group, the largest change first. docs/compare.md describes the columns.

    A run with no rows at all did not record the subject, and its figures are null.
    `drift` is for times that depend on the host; `most_drift_ns` bounds it, by `group`.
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
    noise_ns = pl.lit(_welch_ns(table, before.steps, after.steps))
    if drift:
        if min(before.steps, after.steps) >= _STEPS_FOR_QUARTILES:
            noise_ns = noise_ns.clip(upper_bound=_outside_quartiles_ns())
        # An interrupted step raises a mean. Work that is in few steps has a quartile of 0.
        usual_ns = pl.min_horizontal(
            "before_ns", "after_ns", pl.col("^.*_high_ns$").replace(0, None)
        )
        noise_ns += pl.min_horizontal(
            drift.of(usual_ns), pl.lit(None) if most_drift_ns is None else most_drift_ns
        )
    table = (
        table.with_columns(
            change_ns=pl.col("after_ns") - before_ns,
            noise_ns=noise_ns.clip(lower_bound=before_ns * _LEAST_SHARE),
        )
        .with_columns(change=pl.when(before_ns > 0).then(change_ns / before_ns), verdict=_verdict())
        .with_columns(pl.col("^.*_ns$").round().cast(pl.Int64))
        .select(
            *("group", "before_ns", "after_ns", "change_ns", "change", "noise_ns", "verdict"),
            *("before_count", "after_count", "before_spread_ns", "after_spread_ns"),
        )
        .sort(-change_ns.abs(), -pl.coalesce("before_ns", "after_ns"), "group", nulls_last=True)
    )
    return _unjudged(table) if before.is_stand_in or after.is_stand_in else table


def _unjudged(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(
        pl.when(False).then(pl.col("change_ns", "change", "noise_ns")).name.keep(),
        verdict=pl.when(pl.col("verdict").is_in(["gone", "new"])).then("verdict"),
    ).sort(pl.col("verdict").is_null(), maintain_order=True)


def _per_step(samples: Samples, side: str) -> pl.DataFrame:
    ns, steps = pl.col("ns"), samples.steps
    mean = ns.sum() / steps
    squares = ((ns - mean) ** 2).sum() + (steps - pl.len()) * mean**2

    def ranked(place: int) -> pl.Expr:
        """Among all steps, those without the group first."""
        among_own = place - steps + pl.len().cast(pl.Int64)
        return pl.when(among_own >= 0).then(ns.sort().get(among_own.clip(0))).otherwise(0)

    quarter = (steps - 1) // 4
    return (
        samples.rows.group_by("group", "step")
        .agg(pl.col("count", "ns").cast(pl.Float64).sum())
        .group_by("group")
        .agg(
            mean.alias(f"{side}_ns"),
            (pl.col("count").sum() / steps).alias(f"{side}_count"),
            (squares / max(steps - 1, 1)).sqrt().alias(f"{side}_spread_ns"),
            ranked(quarter).alias(f"{side}_low_ns"),
            ranked(steps - 1 - quarter).alias(f"{side}_high_ns"),
        )
    )


def _outside_quartiles_ns() -> pl.Expr:
    """The part of the change that is not a gap between the middle halves of the runs' steps.

    One interrupted step widens Welch's interval enough to hide any change in a short op.
    """
    change_ns = pl.col("after_ns") - pl.col("before_ns")
    gap_ns = (
        pl.when(change_ns > 0)
        .then(pl.col("after_low_ns") - pl.col("before_high_ns"))
        .otherwise(pl.col("before_low_ns") - pl.col("after_high_ns"))
    )
    return (change_ns.abs() - gap_ns).clip(lower_bound=0)


def _welch_ns(table: pl.DataFrame, before_steps: int, after_steps: int) -> pl.Series:
    """Half the width of Welch's 95% interval for the change."""
    before = pl.col("before_spread_ns") ** 2 / before_steps
    after = pl.col("after_spread_ns") ** 2 / after_steps
    inverse_freedom = (
        before**2 / max(before_steps - 1, 1) + after**2 / max(after_steps - 1, 1)
    ) / (before + after) ** 2
    freedoms, points = np.array(sorted(_CRITICAL_T.items(), reverse=True)).T
    # The logarithm of t is nearly linear in the inverse of the degrees of freedom.
    inverses = table.select(inverse_freedom.fill_nan(0).fill_null(0)).to_series()
    t = pl.Series(np.exp(np.interp(inverses, 1 / freedoms, np.log(points))))
    return table.select((before + after).sqrt() * t).to_series()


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
