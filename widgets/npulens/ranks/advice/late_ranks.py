"""Ranks that keep their peers waiting: always the same, by their experts' load, or in turn."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from npulens.advice.wording import sentences
from npulens.ranks.advice.facts import Facts, JobFinding, costliest, ranks_in
from npulens.ranks.call_kinds import IS_ROOTED
from npulens.ranks.replay.graph import JobChange
from npulens.ranks.wording import named_ranks

_PEERS = ("collective", "stage")
_EXPERT_KERNELS = r"(?i)group(?:ed)?_?(?:matmul|gemm|mm)|gmm|moe|expert"
# A rank computes for this many times its peers' mean before its load counts as larger.
_HEAVY = 1.1
# Heavy in this share of all its lead-ups, it is the chip that is slow.
_NEARLY_ALL = 0.75
# With this share of its time exposed, a call holds up the compute around it.
_BLOCKING = 0.8
_START, _COMPUTING, _ADDED = pl.col("start_ns"), pl.col("computing_ns"), pl.col("added_ns")


def late_ranks(facts: Facts) -> Iterator[JobFinding]:
    """Each wait is put down to one cause: experts, else a slow rank, else ranks in turn."""
    shared = facts.calls.drop_nulls("collective").filter(
        pl.col("direction").is_null(), ~IS_ROOTED, pl.len().over(_PEERS) > 1
    )
    # Where a missing rank came later still, the lateness of these cost nothing.
    absent_ns = pl.col("rest_ns") - pl.col("moving_ns")
    explained = shared.filter((absent_ns > pl.col("moving_ns")).all().over("collective"))
    shared = shared.join(explained, on="collective", how="anti")
    after_experts = _after_experts(shared)
    if experts := _uneven_experts(facts, after_experts):
        yield experts
        shared = shared.join(after_experts, on="collective", how="anti")
        explained = pl.concat([explained.select("collective"), after_experts.select("collective")])
    if slow := _slow_ranks(facts, explained):
        yield slow
        shared = shared.filter(~pl.col("rank").is_in(slow.ranks))
    if in_turn := _late_in_turn(facts, shared):
        yield in_turn


def _after_experts(shared: pl.DataFrame) -> pl.DataFrame:
    """The all-to-alls before which ranks computed unequally, with each rank's `load`."""
    rows = shared.filter(
        ~pl.col("lacks_kernels").any().over(_PEERS), _COMPUTING.mean().over(_PEERS) > 0
    ).with_columns(load=_COMPUTING / _COMPUTING.mean().over(_PEERS))
    is_heavy, kernel = pl.col("load") > _HEAVY, pl.col("top_kernel")
    is_slow_chip = (is_heavy.mean() >= _NEARLY_ALL) & (kernel.n_unique() > 1)
    is_expert = kernel.str.contains(_EXPERT_KERNELS).fill_null(False)
    return (
        rows.with_columns(is_slow_chip=is_slow_chip.over("rank"))
        .filter(purpose="exchange")
        .filter(
            (is_heavy & ~pl.col("is_slow_chip")).any().over(_PEERS),
            is_expert.any().over(_PEERS) | ~is_expert.any(),
        )
        .with_columns(added_ns=_COMPUTING.mean().over(_PEERS) - _COMPUTING)
    )


def _uneven_experts(facts: Facts, rows: pl.DataFrame) -> JobFinding | None:
    lost_ns = _lost_ns(rows)
    if not facts.is_notable(lost_ns):
        return None
    loads = rows.group_by("rank").agg(load=_COMPUTING.sum() / (_COMPUTING + _ADDED).sum())
    rank, load = loads.sort(-pl.col("load"), "rank").row(0)
    peak = rows.group_by(_PEERS).agg(pl.max("load")).select(pl.mean("load")).item()
    kernel = rows.filter(_ADDED < 0)["top_kernel"].drop_nulls().mode().sort().first()
    evidence = (
        f"before an all-to-all, the busiest rank computes {peak:.2g} times as long as the mean, "
        f"so it is late by {facts.per_step(lost_ns)} of {facts.the_step}"
    )
    is_named = rows["top_kernel"].str.contains(_EXPERT_KERNELS).any()
    return JobFinding(
        "uneven_experts",
        "Experts are unevenly loaded"
        if is_named
        else "Ranks are unevenly loaded between all-to-alls",
        sentences(
            f"{evidence[0].upper()}{evidence[1:]}.",
            f"Rank {rank} has the most, {load:.2g} times the mean."
            if load > _HEAVY
            else "The busiest rank changes from one to the next.",
            f"Its longest kernel there is {kernel!s}." if kernel else None,
            None if is_named else "If this is a mixture of experts, the routing is uneven.",
            "Give the busiest experts a copy on another rank, or place them apart."
            if facts.workload.is_serving
            else "Check the tokens per expert. Raise the weight of the load-balancing loss, or cap "
            "each expert's tokens. Both change what the model learns.",
        ),
        area="compute",
        code="--moe-aux-loss-coeff 1e-2\n--moe-expert-capacity-factor 1.25  # drops tokens"
        if facts.workload.framework == "megatron"
        else None,
        time_ns=lost_ns,
        ranks=ranks_in(loads.filter(pl.col("load") > _HEAVY)) or ranks_in(rows),
        count=rows["collective"].n_unique(),
        collective=costliest(rows, -_ADDED),
        change=JobChange(lead_ups=rows.select("call", "added_ns")),
        assumption="Before each of these all-to-alls, every rank computes for their mean time.",
        headline=f"Uneven load sets the pace: {evidence}.",
    )


def _lost_ns(rows: pl.DataFrame) -> float:
    """For the rank that loses most: by how much the last arrivals lag behind the mean."""
    lost = rows.with_columns(lost_ns=-_ADDED.min().over(_PEERS)).group_by("rank")
    return float(lost.agg(pl.sum("lost_ns")).select(pl.max("lost_ns")).item() or 0)


def _slow_ranks(facts: Facts, explained: pl.DataFrame) -> JobFinding | None:
    own = pl.col("own_late_ns")
    arrivals = facts.arrivals.join(explained, on="collective", how="anti")
    left = arrivals.group_by("rank").agg(left_ns=own.sum())
    ranks = (
        facts.lateness.join(facts.stages.select("rank", "stage"), on="rank", maintain_order="left")
        .join(left, on="rank", maintain_order="left")
        # The least late rank of a stage is the measure of the others.
        .with_columns(peer=pl.col("rank").sort_by(own, "rank").first().over("stage"))
        .filter("stands_out", pl.col("rank") != pl.col("peer"), pl.col("left_ns") > own / 2)
    )
    if ranks.is_empty():
        return None
    numbers, latest = ranks_in(ranks), ranks.row(0, named=True)
    rank, doing, is_one = latest["rank"], latest["doing"], len(numbers) == 1
    subject = named_ranks(numbers).capitalize()
    amount = f"{facts.per_step(latest['late_ns'])} in {facts.the_step}"
    late = f"late by {amount}" if is_one else f"late by up to {amount}"
    cause = f"Main cause: {doing}." if doing else None
    finding = JobFinding(
        "slow_rank",
        f"{subject} {'keeps its' if is_one else 'keep their'} peers waiting",
        sentences(
            f"Rank {rank} is late by {amount}, summed over its collectives, and arrives last at "
            f"{latest['times_last']:,} of {latest['collectives']:,}.",
            cause,
            _remedy(doing, lacks_kernels=_lacks_kernels(facts, rank, latest["peer"])),
        ),
        area="communication",
        code=f"nl.compare(ranks[{latest['peer']}], ranks[{rank}])" if doing else None,
        source=latest["source"],
        time_ns=latest["late_ns"],
        rank=rank,
        ranks=numbers,
        count=latest["times_last"],
        collective=costliest(arrivals.filter(rank=rank), own),
        change=_keeping_up(facts, numbers),
        assumption=f"{'It keeps' if is_one else 'They keep'} up with the other ranks of the stage.",
        headline=sentences(f"{subject} {'is' if is_one else 'are'} {late}.", cause),
    )
    if doing and not doing.startswith("in another"):
        return replace(finding, area="compute" if doing.startswith("computing") else "host")
    return finding


def _keeping_up(facts: Facts, ranks: list[int]) -> JobChange:
    """Its peers no longer wait for a rank, and other stages see it work as long as those do."""
    is_late, work = pl.col("rank").is_in(ranks), pl.col("work_ns")
    factor = (work.filter(~is_late).median().over("stage") / work).clip(0, 1).fill_nan(1)
    factors = facts.stages.with_columns(factor=factor.fill_null(1)).filter(is_late)
    return JobChange(work=factors, left_out=ranks)


def _lacks_kernels(facts: Facts, *ranks: int) -> bool:
    return any(facts.summaries[rank].capture.has_only_collectives for rank in ranks)


def _remedy(doing: str | None, *, lacks_kernels: bool) -> str:
    if doing is None and lacks_kernels:
        return "To see why, keep the kernel table or the trace of this rank and of a peer."
    if doing is None or doing.startswith("in another"):
        return "Stack it with a peer in the timeline to see where it falls behind."
    if "DataLoader" in doing:
        return (
            "Its data comes late. Check its host's disk and CPU load, and give its DataLoader more "
            "`num_workers`."
        )
    if doing.startswith("computing"):
        return (
            "Compare it with a peer. Larger shapes mean uneven data, so balance the sequence "
            "lengths. Slower kernels of equal shapes point to the chip: check its clock and "
            "temperature."
        )
    return (
        "Its host falls behind. Compare it with a peer for work that only it does, such as logging "
        "or saving, and check that nothing else runs on its cores."
    )


def _late_in_turn(facts: Facts, shared: pl.DataFrame) -> JobFinding | None:
    # A rank's first call is late by however much later it began to record.
    is_first = pl.col("is_first").any().over(_PEERS)
    rows = (
        shared.with_columns(is_first=_START.min().over("rank") == _START)
        .filter(~is_first, pl.col("exposed_ns") >= _BLOCKING * pl.col("dur_ns"))
        .filter(pl.len().over(_PEERS) > 1)
        # Time in other collectives is lateness that another group has passed on.
        .with_columns(own_ns=_START - pl.col("communicating_ns"))
        .with_columns(
            early_ns=pl.col("own_ns").mean().over(_PEERS) - pl.col("own_ns"),
            spare_ns=_START.max().over(_PEERS) - _START.mean().over(_PEERS),
        )
        .with_columns(added_ns=pl.col("early_ns").clip(-pl.col("spare_ns"), None))
    )
    lost_ns = _lost_ns(rows)
    if not facts.is_notable(lost_ns):
        return None
    causes = (
        facts.arrivals.join(rows, on=["collective", "rank"], how="semi")
        .group_by(pl.col("doing").str.extract(r"^(computing|device idle|host)"))
        .agg(pl.sum("own_late_ns"))
        .sort("own_late_ns", "doing")
    )
    doing: str | None = causes["doing"][-1]
    remedies = {
        None: "Stack the last and the first rank of a long wait in the timeline to see why.",
        "computing": "The late one mostly computes for longer, as with uneven data: balance the "
        "sequence lengths among the ranks.",
    }
    on_host = (
        "The late one is mostly held up by its host. Bind each process to its own cores, and run "
        "Python's garbage collector in the same step on all ranks."
    )
    evidence = (
        f"the last rank to reach each collective costs {facts.per_step(lost_ns)} of "
        f"{facts.the_step}, and it is not always the same"
    )
    return JobFinding(
        "late_in_turn",
        "Ranks take turns to be late",
        f"T{evidence[1:]}. {remedies.get(doing, on_host)}",
        area={None: "communication", "computing": "compute"}.get(doing, "host"),
        time_ns=lost_ns,
        ranks=ranks_in(rows),
        count=rows["collective"].n_unique(),
        collective=costliest(rows, -_ADDED),
        change=JobChange(lead_ups=rows.select("call", "added_ns")),
        assumption="All ranks reach each collective at their mean time. An upper bound.",
        headline=f"The ranks wait for each other: {evidence}.",
    )
