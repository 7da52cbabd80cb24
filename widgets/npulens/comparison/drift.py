"""How far the host's speed differs between two runs, seen in ops that do the same work in both."""

from typing import NamedTuple

import polars as pl

# With fewer ops, a real change in some of them would pass for drift.
_LEAST_OPS = 6
# Three median deviations hold about 95% of a normal distribution.
_DEVIATIONS = 3
# Even ops that all moved alike leave this much doubt.
_LEAST_SCATTER = 0.02
# About one turn on a shared core. Work that takes far less is seldom interrupted.
_TIME_SLICE_NS = 3_000_000


class Drift(NamedTuple):
    """Shares of a time by which it can differ between the runs, with no change to the code."""

    # Of the typical op; negative where the second run is faster.
    shift: float
    # Between one op and another.
    scatter: float
    # What a usual step loses to interruptions, in the run that has more of them.
    interruptions: float

    @property
    def whole(self) -> float:
        """For a long time, such as a step's."""
        return self._short + self.interruptions

    def of(self, ns: pl.Expr) -> pl.Expr:
        """How much longer this time can be in the other run."""
        exposure = (ns / _TIME_SLICE_NS).clip(upper_bound=1)
        return ns * (self._short + self.interruptions * exposure)

    @property
    def _short(self) -> float:
        return max(1 + self.shift, 1 / (1 + self.shift)) * (1 + self.scatter) - 1


def drift_between(before: pl.DataFrame, after: pl.DataFrame) -> Drift | None:
    """From each run's `steady_ops`. None where they share too few."""
    was, now = (
        own.join(other, on=["group", "count"], how="semi")
        for own, other in ((before, after), (after, before))
    )
    first, second = (rows.group_by("group").agg(pl.median("ns")) for rows in (was, now))
    if first.height < _LEAST_OPS:
        return None
    ratio = (pl.col("ns_right") / pl.col("ns")).log()
    scatter = _DEVIATIONS * (ratio - ratio.median()).abs().median()
    shares = first.join(second, on="group").select(
        shift=ratio.median().exp() - 1, scatter=(scatter.exp() - 1).clip(_LEAST_SCATTER)
    )
    interruptions = max(_interruptions(was), _interruptions(now))
    return Drift(**shares.row(0, named=True), interruptions=interruptions)


def steady_ops(ops: pl.DataFrame, steps: int) -> pl.DataFrame:
    """group, step, count and ns of the groups that are called equally often in every step."""
    is_steady = (pl.len() == steps) & (pl.col("count").n_unique() == 1) & (pl.median("ns") > 0)
    return (
        ops.group_by("group", "step")
        .agg(count=pl.len(), ns=pl.sum("self_ns"))
        .filter(is_steady.over("group"))
    )


def _interruptions(rows: pl.DataFrame) -> float:
    """An interruption only ever adds time, so each op's fastest steps show the work without any."""
    usual_ns = rows.group_by("step").agg(pl.sum("ns")).select(pl.median("ns")).item()
    fastest = rows.group_by("group").agg(pl.col("ns").quantile(0.1, "lower"))
    return max(float(usual_ns / max(fastest["ns"].sum(), 1)) - 1, 0.0)
