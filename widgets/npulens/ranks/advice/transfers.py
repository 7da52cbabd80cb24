"""Time on the critical path that is spent in calls once every rank that was read has arrived."""

from collections.abc import Iterator

import polars as pl

from npulens.advice.advisors.communication_remedies import remedy_for
from npulens.advice.wording import sentences, size
from npulens.ranks.advice.facts import Facts, JobFinding, costliest, ranks_in
from npulens.ranks.replay.graph import JobChange
from npulens.ranks.summary import gathered
from npulens.ranks.wording import named_ranks

ADVISOR = "exposed_communication"
_MOVING = pl.col("moving_ns")


def exposed_transfers(facts: Facts) -> Iterator[JobFinding]:
    """The remedies are those for one rank, but the waiting is known here and left out."""
    calls = facts.calls.drop_nulls("transfer_ns").with_columns(
        pl.min_horizontal("exposed_ns", _MOVING), dur_ns=_MOVING, least_ns=_MOVING
    )
    hidden = pl.col("communication_ns") - pl.col("exposed_communication_ns")
    breakdown = gathered(facts.summaries, "breakdown")
    for alike in calls.partition_by("op_type", "purpose"):
        if not facts.is_notable(path_ns := int(alike["path_ns"].sum())):
            continue
        ranks = ranks_in(alike)
        own = breakdown.filter(pl.col("rank").is_in(ranks))
        lone_compute_ns = own.select((pl.col("computing_ns") - hidden).sum()).item()
        remedy = remedy_for(alike, facts.workload, lone_compute_ns)
        mean = alike.select(pl.sum("dur_ns", "exposed_ns", "bytes") / len(ranks)).row(0, named=True)
        steps = facts.replay.steps.height
        yield JobFinding(
            ADVISOR,
            remedy.title,
            sentences(
                f"Without their waiting, these calls take {facts.per_step(mean['dur_ns'])} of "
                f"{facts.the_step} on each rank, {facts.per_step(mean['exposed_ns'])} of it with "
                "no compute beside them.",
                f"They move {size(mean['bytes'] / steps)}." if mean["bytes"] else None,
                remedy.advice,
            ),
            area=remedy.area,
            code=remedy.code,
            time_ns=mean["exposed_ns"],
            time_kind="device",
            ranks=ranks,
            count=alike.height // len(ranks),
            collective=costliest(alike, "path_ns"),
            change=JobChange(transfers=alike.select("call", added_ns=remedy.new_ns - _MOVING)),
            assumption=remedy.assumption,
            headline=f"The largest part is {alike['op_type'][0]}, with {facts.per_step(path_ns)}.",
        )


def absent_ranks(facts: Facts) -> Iterator[JobFinding]:
    """Waiting that the profiler's own transfer times reveal, and no rank that was read explains."""
    legs = facts.replay.legs.filter(kind="absent")
    held = legs.group_by("call").agg(held_ns=(pl.col("end_ns") - pl.col("start_ns")).sum())
    calls = facts.calls.join(held, on="call", how="left").filter(pl.col("rest_ns") > _MOVING)
    held_ns = int(calls["held_ns"].sum())
    if not facts.missing or not facts.is_notable(held_ns):
        return
    is_between_stages = pl.col("purpose").is_in(["pipeline", "embeddings"])
    is_pipeline = calls.filter(is_between_stages)["held_ns"].sum() > held_ns / 2
    evidence = f"{facts.per_step(held_ns)} of {facts.the_step} is spent waiting for"
    whom = f"{'pipeline stages' if is_pipeline else 'ranks'} that were not read"
    # Some of the waiting for another stage is the bubble, which would stay.
    on_time = calls.filter(~is_between_stages).select("call", added_ns=_MOVING - pl.col("rest_ns"))
    yield JobFinding(
        "missing_ranks",
        f"The step waits for {whom}",
        f"By the profiler's own transfer times, {evidence} {whom}. A faster link does not remove "
        f"that. Add the captures of {named_ranks(list(facts.missing))} to see which is late, and "
        "why. Ranks also start profiling at different times, so check that it recurs after the "
        "first step.",
        area="pipeline" if is_pipeline else "communication",
        time_ns=held_ns,
        ranks=ranks_in(calls),
        count=calls["held_ns"].count(),
        collective=costliest(calls.drop_nulls("held_ns"), "held_ns"),
        change=None if is_pipeline else JobChange(transfers=on_time),
        assumption="No missing rank is later than those that were read. An upper bound.",
        headline=f"{evidence} {whom}.",
    )
