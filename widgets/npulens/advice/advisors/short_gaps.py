"""Many short gaps between kernels, in a profile that has no host to explain them."""

import polars as pl

from npulens.advice.advisors.idle_gaps import device_gaps, long_gap_ns
from npulens.advice.findings import no_occurrences, occurrences
from npulens.advice.wording import sentences
from npulens.advice.workload import step_count, typical_step_ns, workload_of
from npulens.analysis.layers import layer_runs
from npulens.model.notes import format_duration
from npulens.model.profile import Profile

_SHARE_OF_STEPS = 0.05
# Even kernels that are queued already lie a few microseconds apart.
_SHORTEST_NS = 10_000
_DUR = pl.col("dur_ns")


def short_gaps(profile: Profile) -> pl.DataFrame:
    if profile.tracks["kind"].is_in(["host_ops", "runtime"]).any() or profile.kernels.is_empty():
        return no_occurrences()
    launched = profile.kernels.filter(pl.col("is_replayed").ne_missing(True))
    gaps = (
        device_gaps(profile)
        .filter(_DUR.is_between(_SHORTEST_NS, long_gap_ns(profile), closed="left"))
        .join(launched, on="slice", how="semi")
    )
    idle_ns, steps = int(gaps["dur_ns"].sum()), step_count(profile)
    if gaps.is_empty() or idle_ns < typical_step_ns(profile) * steps * _SHARE_OF_STEPS:
        return no_occurrences()
    remedy = (
        "use larger micro-batches or fewer ops, and bind each process to its own CPU cores"
        if workload_of(profile).is_training
        else "run the model in graph mode"
    )
    advice = sentences(
        f"A step has {gaps.height / steps:,.0f} gaps of {format_duration(idle_ns / gaps.height)} "
        "on average.",
        _where(profile, gaps),
        "The usual cause is a host that launches kernels too slowly, and profiling slows it too. "
        "The host was not recorded: to confirm this and predict a saving, profile with "
        f"ProfilerActivity.CPU and open the trace. If it is so, {remedy}.",
    )
    rows = gaps.with_columns(
        profile.slices["track"].gather(gaps["slice"]), time_ns=_DUR, slices=pl.concat_list("slice")
    )
    return occurrences(
        rows,
        advisor="short_gaps",
        title="Device idle in many short gaps",
        advice=advice,
        time_kind="idle",
        area="host",
    )


def _where(profile: Profile, gaps: pl.DataFrame) -> str | None:
    runs = layer_runs(profile).select("start_ns", "phase", end_ns=pl.col("start_ns") + _DUR)
    if runs.is_empty():
        return None
    place = (
        pl.when(pl.col("start_ns") < pl.col("end_ns"))
        .then(pl.format("in the layers' {} passes", "phase"))
        .otherwise(pl.lit("outside the layers"))
    )
    placed = gaps.sort("start_ns").join_asof(runs, on="start_ns")
    name, ns = placed.group_by(place=place).agg(_DUR.sum()).sort("dur_ns", "place").row(-1)
    return f"{ns / int(gaps['dur_ns'].sum()):.0%} of their time is {name}."
