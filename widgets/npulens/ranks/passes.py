"""One rank's forward and backward passes, as they lie between its sends and receives."""

import polars as pl

from npulens.advice.host_calls import slices_named
from npulens.model.intervals import covered_before
from npulens.model.lookup import slices_on
from npulens.model.profile import Profile
from npulens.model.tables import as_ints
from npulens.model.work_steps import device_work, step_at

PASSES = pl.Schema(
    {"step": pl.Int64(), "kind": pl.String(), "start_ns": pl.Int64(), "dur_ns": pl.Int64()}
)
_BACKWARD_OPS = r"^autograd::engine::|(?i)^(?:\w+[ _:])?(?:backward|bwd)(?:\b|_)"
_BACKWARD_KERNELS = r"Grad(?:[A-Z_]|$)|Backprop|(?i:backward|bwd)"
# Only some kernels of a backward pass say so. A share below this beside them belongs to it too.
_LEAST_SHARE = 0.1
_START, _END = pl.col("start_ns"), pl.col("end_ns")


def passes_of(profile: Profile, calls: pl.DataFrame) -> pl.DataFrame:
    """Spans whose `kind` is forward, backward, or other where nothing tells. None with no sends."""
    sends = calls.drop_nulls("direction")
    if sends.is_empty():
        return PASSES.to_frame()
    cuts = as_ints((sends["start_ns"] + sends["dur_ns"]).sort())
    work = _work(profile)
    work = work.with_columns(turn=cuts.searchsorted(as_ints(work["start_ns"]), "right"))
    began, ended = pl.col("began_ns"), pl.col("ended_ns")
    least_ns = (_END - _START) * _LEAST_SHARE
    turns = (
        work.with_columns(end_ns=_START + pl.col("dur_ns"))
        .group_by("step", "turn")
        .agg(
            _START.min(),
            _END.max(),
            began_ns=_START.filter("is_backward").min(),
            ended_ns=_END.filter("is_backward").max(),
        )
        .with_columns(
            began_ns=pl.when(began - _START < least_ns).then(_START).otherwise(began),
            ended_ns=pl.when(least_ns > _END - ended).then(_END).otherwise(ended),
            last_ns=began.max().over("step"),
        )
    )

    def spans(start: pl.Expr, end: pl.Expr, kind: pl.Expr) -> pl.DataFrame:
        return turns.select("step", kind=kind, start_ns=start, dur_ns=end - start)

    def unless_last(time_ns: pl.Expr) -> pl.Expr:
        return (
            pl.when(time_ns < pl.col("last_ns")).then(pl.lit("forward")).otherwise(pl.lit("other"))
        )

    parts = [
        spans(_START, began.fill_null(_END), unless_last(_START)),
        spans(began, ended, pl.lit("backward")),
        spans(ended, _END, unless_last(ended)),
    ]
    return pl.concat(parts).filter(pl.col("dur_ns") > 0).sort("start_ns")


def _work(profile: Profile) -> pl.DataFrame:
    """Kernels, or the ops of a job on CPUs: step, start_ns, dur_ns and is_backward."""
    slices = profile.slices
    work = device_work(profile).filter(~pl.col("is_collective"))
    if work.height:
        launched_ns = slices["start_ns"].gather(work["launcher"].fill_null(work["launch_call"]))
        is_named = slices["name"].gather(work["slice"]).str.contains(_BACKWARD_KERNELS)
    else:
        is_call = pl.col("name").str.contains("^(?:gloo:|c10d::|ProfilerStep#)")
        holders = slices.filter(is_call)["parent"].drop_nulls().implode()
        work = slices_on(profile, pl.col("kind") == "host_ops")
        work = work.filter(~is_call, ~pl.col("id").is_in(holders))
        work = work.with_columns(step_at(profile, as_ints(work["start_ns"])))
        launched_ns, is_named = work["start_ns"], pl.Series([False])
    backward, at_ns = slices_named(profile, "host_ops", _BACKWARD_OPS), as_ints(launched_ns)
    is_inside = covered_before(backward, at_ns + 1) > covered_before(backward, at_ns.clip(0))
    return work.select("step", "start_ns", "dur_ns", is_backward=pl.Series(is_inside) | is_named)
