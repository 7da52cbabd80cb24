"""The ranks' own findings: each once, with what it saves the job if all its ranks follow it."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from npulens.advice.findings import IDENTITY
from npulens.ranks.advice.facts import Facts
from npulens.ranks.advice.transfers import ADVISOR
from npulens.ranks.replay.graph import JobChange
from npulens.ranks.replay.stand_ins import following, moved_starts
from npulens.ranks.summary import gathered, with_ranks

_RANK, _SAVING = pl.col("rank"), pl.col("saving_ns")
_FOLLOWS = " A rank with no recorded kernels gains as much as its peer."


def findings_of_ranks(facts: Facts) -> pl.DataFrame:
    """Each is described by the `rank` on which it saves most, and lists all its `ranks`."""
    rows = gathered(facts.summaries, "findings").with_columns(
        change=pl.int_range(pl.len(), dtype=pl.Int32).over("rank")
    )
    rows = (
        _still_true(facts, rows)
        .sort(-_SAVING, -pl.col("time_ns"), "rank", nulls_last=True)
        .with_row_index("finding")
        .with_columns(pl.col("finding").min().over(IDENTITY))
    )
    merged = rows.group_by("finding", maintain_order=True).agg(
        pl.exclude("change").first(), ranks=_RANK.unique().sort()
    )
    modelled = merged.drop_nulls("saving_ns")["finding"]
    members = rows.drop_nulls("saving_ns").select("finding", "rank", "change")
    saved = facts.replay.savings(_changes(facts, members, modelled))
    stands_in = pl.col("ranks").list.set_intersection(list({*facts.stand_ins.values(), -1}))
    note = pl.when(stands_in.list.len() > 0).then(pl.lit(_FOLLOWS)).otherwise(pl.lit(""))
    return merged.with_columns(
        saving_ns=pl.col("finding").replace_strict(
            modelled, saved, default=None, return_dtype=pl.Int64
        ),
        assumption=pl.col("assumption") + note,
    ).drop("finding")


def _still_true(facts: Facts, rows: pl.DataFrame) -> pl.DataFrame:
    """Without guesses about calls that the job has split into waiting and transfer."""
    lacking = [rank for rank, each in facts.summaries.items() if each.capture.has_only_collectives]
    split = facts.calls.drop_nulls("transfer_ns").select("rank", "slice", is_split=True)
    return (
        rows.with_columns(slice=pl.col("slices").list.first())
        .join(split, on=["rank", "slice"], how="left", maintain_order="left")
        .filter(
            (pl.col("advisor") != ADVISOR) | pl.col("is_split").is_null(),
            ~_RANK.is_in(lacking) | pl.col("area").is_in(["communication", "pipeline"]),
        )
        .drop("slice", "is_split")
    )


def _changes(facts: Facts, members: pl.DataFrame, findings: pl.Series) -> Iterator[JobChange]:
    graphs = {rank: summary.graph for rank, summary in facts.summaries.items()}
    calls = facts.replay.graph.calls
    followers = defaultdict(list)
    for (rank,), own in calls.filter(_RANK.is_in(list(facts.stand_ins))).group_by("rank"):
        followers[facts.stand_ins[rank]].append(own)

    def listed(frame: str) -> pl.DataFrame:
        frames = {rank: getattr(graph.changes, frame) for rank, graph in graphs.items()}
        return with_ranks(frames).join(members, on=["rank", "change"])

    # A rank's factor is for the whole call, but only the transfer can get shorter.
    gained_ns = (1 - pl.col("factor")) * (pl.col("end_ns") - pl.col("start_ns"))
    transfers = (
        listed("calls")
        .rename({"call": "turn"})
        .join(calls, on=["rank", "turn"])
        .select("finding", "call", added_ns=-pl.min_horizontal(gained_ns, "moving_ns"))
    )
    edges = listed("edges")
    for finding in findings:
        own = edges.filter(finding=finding)
        arrivals = [
            following(follower, moved)
            for (rank,), changed in own.filter(_RANK.is_in(list(followers))).group_by("rank")
            for moved in [moved_starts(graphs[rank], changed)]
            for follower in followers[rank]
        ]
        yield JobChange(
            edges=own,
            arrivals=pl.concat(arrivals) if arrivals else None,
            transfers=transfers.filter(finding=finding),
        )
