"""What limits a job's step, in a sentence or two."""

from collections.abc import Sequence

import polars as pl

from npulens.advice.wording import sentences
from npulens.ranks.advice.facts import Facts, JobFinding
from npulens.ranks.advice.transfers import ADVISOR

# One part of the job holds up the rest. It must cost this share of the step.
_IMBALANCES = ("uneven_stages", "slow_rank", "uneven_experts", "slow_link", "late_in_turn")
_IMBALANCE_SHARE = 0.03
# A cost that all ranks bear is named from this share, and leads from the next.
_NOTABLE_SHARE, _LEADING_SHARE = 0.15, 0.4
_DUR = pl.col("end_ns") - pl.col("start_ns")


def job_verdict(facts: Facts, findings: Sequence[JobFinding]) -> str:
    total_ns = facts.replay.total_ns
    if not total_ns:
        return "The limit is unknown: no time was recorded for the steps."
    imbalances = [
        (held_ns, each.headline)
        for each in findings
        if each.advisor in _IMBALANCES
        and (held_ns := max(each.saving_ns or 0, each.excess_ns)) > _IMBALANCE_SHARE * total_ns
    ]
    # A bubble is found only in a whole pipeline, which shows what the others are waiting for.
    if any(each.advisor == "pipeline_bubble" for each in findings):
        findings = [f for f in findings if (f.advisor, f.area) != ("missing_ranks", "pipeline")]
    costs = [
        (each.time_ns, each.headline)
        for each in findings
        if each.advisor in ("pipeline_bubble", "missing_ranks")
    ]
    cost_ns, cost = max([*costs, _communication(facts, findings)])
    imbalance_ns, imbalance = max(imbalances, default=(0, None))
    absent_ns, absent = next(
        ((each.time_ns, each.headline) for each in findings if each.advisor == "missing_ranks"),
        (0, None),
    )
    if cost_ns > max(_LEADING_SHARE * total_ns, 2 * imbalance_ns):
        parts = [cost, imbalance]
    elif not imbalance and absent_ns > _NOTABLE_SHARE * total_ns:
        parts = [absent, "Without their captures, it is unknown what sets the pace."]
    else:
        parts = [
            imbalance or _own_work(facts),
            cost if cost_ns > _NOTABLE_SHARE * total_ns else None,
        ]
    if not imbalance:
        parts += [_harmless(facts, each) for each in findings if each.advisor == "slow_rank"]
    first, *rest = filter(None, parts)
    # The first sentence has given the step's length.
    return sentences(first, *(text.replace(f" of {facts.the_step}", "") for text in rest))


def _harmless(facts: Facts, late: JobFinding) -> str:
    gain = facts.per_step(late.saving_ns) if late.saving_ns else "no"
    return f"{late.headline} Without that, a step would be {gain} shorter."


def _communication(facts: Facts, findings: Sequence[JobFinding]) -> tuple[float, str]:
    calls = facts.calls
    path_ns = int(calls["path_ns"].sum())
    amount = f"{facts.per_step(path_ns)} of {facts.the_step}"
    if calls.filter(pl.col("transfer_ns").is_null())["path_ns"].sum() > path_ns / 2:
        whom = "ranks that were not read" if facts.missing else "other ranks"
        return path_ns, f"Collectives take {amount}. How much is waiting for {whom} is unknown."
    parts = [(each.time_ns, each.headline) for each in findings if each.advisor == ADVISOR]
    return path_ns, sentences(
        f"Transfers that no compute hides take {amount}.", max(parts)[1] if parts[1:] else None
    )


def _own_work(facts: Facts) -> str:
    """By the rank that holds the path longest, among those that show their work."""
    held = facts.replay.legs.filter(kind="work").group_by("rank").agg(held_ns=_DUR.sum())
    ranks = [
        facts.stand_ins.get(rank, rank) for rank in held.sort(-pl.col("held_ns"), "rank")["rank"]
    ]
    for rank in ranks:
        summary = facts.summaries[rank]
        if summary.verdict.limit != "communication" and not summary.capture.has_only_collectives:
            sentence = _lower_first(summary.verdict.sentence)
            return f"The ranks' own work sets the pace. On rank {rank}, {sentence}"
    own = facts.per_step(int(held["held_ns"].sum()))
    return f"The ranks' own work sets the pace: it takes {own} of {facts.the_step}."


def _lower_first(sentence: str) -> str:
    text = sentence[0].lower() + sentence[1:]
    return f"it is {text}" if text.startswith("limited") else text
