"""Links that carry much less than others of their kind."""

from collections.abc import Iterator

import polars as pl

from npulens.ranks.advice.facts import Facts, JobFinding, costliest
from npulens.ranks.links import with_usual_speeds
from npulens.ranks.replay.graph import JobChange
from npulens.ranks.wording import listed

_SPEED, _USUAL = pl.col("gb_per_s"), pl.col("usual_gb_per_s")
_REMEDIES = {
    "RDMA": "Check the ports and optical modules at both ends with `hccn_tool`, and the switches "
    "between them for drops and congestion.",
    "HCCS": "Check both chips' health and HCCS lanes with `npu-smi info`, and test the pair alone.",
}
_ANY_REMEDY = "Check whether it alone crosses between servers. If not, test the pair alone."


def slow_link(facts: Facts) -> Iterator[JobFinding]:
    slow = with_usual_speeds(facts.links, facts.stages).filter("is_slow")
    if slow.is_empty():
        return
    slow = slow.with_columns(
        share=_SPEED / _USUAL, lost_ns=pl.col("transit_ns") - pl.col("bytes") / _USUAL
    ).sort("share", "source", "target")
    worst = slow.row(0, named=True)
    pairs = slow.select(pl.format("{} → {}", "source", "target").unique(maintain_order=True))[:, 0]
    link = (
        f"{worst['transport'] or ''} link from rank {worst['source']} to {worst['target']}".strip()
    )
    evidence = (
        f"{link} carries {worst['gb_per_s']:.3g} GB/s, where others of its kind carry "
        f"{worst['usual_gb_per_s']:.3g}"
    )
    others = f" Also slow: {listed(pairs[1:])}." if len(pairs) > 1 else ""
    calls = _slowed_calls(facts, slow)
    yield JobFinding(
        "slow_link",
        f"The {link} is slow" if len(pairs) == 1 else f"Links are slow: {listed(pairs)}",
        f"The {evidence}.{others} {_REMEDIES.get(worst['transport'], _ANY_REMEDY)}",
        area="communication",
        time_ns=slow.select(pl.max("lost_ns")).item(),
        time_kind="device",
        ranks=sorted({*slow["source"], *slow["target"]}),
        count=len(pairs),
        collective=costliest(calls, "moving_ns"),
        change=JobChange(transfers=calls.select("call", "added_ns")) if calls.height else None,
        assumption="They carry what others of their kind do.",
        headline=f"A slow link sets the pace: the {evidence}.",
    )


def _slowed_calls(facts: Facts, slow: pl.DataFrame) -> pl.DataFrame:
    """A collective's links work side by side, so the slowest decides. A send has only its own."""
    rank, peer, moving = pl.col("rank"), pl.col("peer"), pl.col("moving_ns")
    source, target = pl.col("source"), pl.col("target")
    is_on_link = ((rank == source) & (peer == target)) | ((rank == target) & (peer == source))
    link = ("group_id", "source", "target")
    factor = pl.max_horizontal("share", 1 - pl.col("lost_ns") / moving.sum().over("rank", *link))
    return (
        facts.calls.select("call", "collective", "rank", "peer", "direction", "group_id", moving)
        .join(slow.select(*link, "share", "lost_ns"), on="group_id")
        .filter(pl.col("direction").is_null() | is_on_link, moving > 0)
        .with_columns(added_ns=(factor - 1) * moving)
        .sort("added_ns")
        .unique("call", keep="first")
    )
