"""Stages with unequal work, and the bubble that even equal stages have."""

from collections.abc import Iterator

import polars as pl

from npulens.model.notes import counted, format_duration
from npulens.ranks.advice.facts import Facts, JobFinding, costliest, ranks_in
from npulens.ranks.replay.graph import JobChange
from npulens.ranks.stages import waited_by_rank

_WORK = pl.col("work_ns")


def uneven_stages(facts: Facts) -> Iterator[JobFinding]:
    ranks = facts.stages.drop_nulls(["pipeline", "work_ns"]).filter(_WORK > 0)
    # The lower median, so that one slow rank does not make its stage slow.
    stages = ranks.group_by("stage").agg(
        pl.col("work_ns", "computing_ns", "bubble_ns").quantile(0.5, "lower")
    )
    if stages.height < 2:
        return
    by_work = stages.sort("work_ns", "stage").to_dicts()
    least, most = by_work[0], by_work[-1]
    steps, even_ns = facts.replay.steps.height, stages.select(_WORK.mean()).item()
    excess_ns, gap_ns = most["work_ns"] - even_ns, most["work_ns"] - least["work_ns"]
    if not facts.is_notable(excess_ns * steps):
        return
    is_compute = (most["computing_ns"] or 0) - (least["computing_ns"] or 0) > gap_ns / 2
    column, verb = ("computing_ns", "computes") if is_compute else ("work_ns", "works")
    evidence = (
        f"{verb} for {format_duration(most[column])} of {facts.the_step}, against "
        f"{format_duration(least[column])} on stage {least['stage']}, which waits "
        f"{format_duration(least['bubble_ns'])} in sends and receives"
    )
    is_last = most["stage"] == stages["stage"].max()
    if is_compute:
        remedy = f"Move about {excess_ns / most['work_ns']:.0%} of its work to lighter stages."
        if is_last:
            remedy += " It also has the output layer and the loss, so give it fewer layers."
        factor = even_ns / _WORK
        assumption = (
            "The same work is shared equally among the stages. Whole layers may not divide so "
            "evenly."
        )
    else:
        remedy = (
            "Most of the difference is time in which its device is idle, so look at its host first."
            if most["computing_ns"]
            else "Compare one of its ranks with one of another stage, to find what only it does."
        )
        factor = (by_work[-2]["work_ns"] / _WORK).clip(upper_bound=1)
        assumption = "It works only as long as the next busiest stage."
    if ranks.height == stages.height:
        remedy += " It has one rank here, so a slow chip or host would look the same."
    factors = ranks.select("rank", "stage").join(stages, on="stage").select("rank", factor=factor)
    whole = _whole_pipelines(facts)
    broken = ranks_in(ranks.join(whole, on="rank", how="anti"))
    if broken:
        assumption += " Pipelines that lack a rank gain as much as the others."
    yield JobFinding(
        "uneven_stages",
        f"Stage {most['stage']} has more work than the other stages",
        f"It {evidence}. {remedy}",
        area="pipeline",
        code=_layer_setting(facts, most["stage"], is_last) if is_compute else None,
        time_ns=gap_ns * steps,
        time_kind="idle",
        ranks=ranks_in(ranks.filter(stage=most["stage"])),
        count=steps,
        collective=costliest(_between_stages(facts).filter(stage=least["stage"]), "waited_ns"),
        change=JobChange(work=factors, left_out=broken) if whole.height else None,
        assumption=assumption,
        excess_ns=excess_ns * steps,
        headline=f"Stage {most['stage']} sets the pace: it {evidence}.",
    )


def _layer_setting(facts: Facts, stage: int, is_last: bool) -> str | None:
    if facts.workload.framework != "megatron":
        return None
    own = f"--decoder-{'last' if is_last else 'first'}-pipeline-num-layers N"
    listed = "--num-layer-list N,N,…  # MindSpeed-LLM: the layers of each stage"
    return "\n".join([own] * (is_last or stage == 0) + [listed] * (facts.workload.device == "npu"))


def bubble(facts: Facts) -> Iterator[JobFinding]:
    """The stage that waits least waits only for the pipeline to fill and to drain."""
    calls, ranks = _between_stages(facts), _whole_pipelines(facts)
    # Later stages leave the last step early, and their wait for the next one was not recorded.
    ends = facts.replay.graph.bounds.group_by("rank").agg(end_ns=pl.max("time_ns"))
    drain_ns = pl.col("end_ns").max().over("pipeline") - pl.col("end_ns")
    stages = (
        ranks.join(waited_by_rank(calls), on="rank", how="left")
        .join(ends, on="rank")
        .with_columns(pl.col("waited_ns").fill_null(0) + drain_ns)
        .group_by("stage")
        .agg(pl.mean("waited_ns"))
    )
    if stages.height < 2:
        return
    stage, waited_ns = stages.sort("waited_ns", "stage").row(0)
    if not facts.is_notable(waited_ns):
        return
    amount = facts.per_step(waited_ns)
    is_megatron = facts.workload.framework == "megatron"
    remedy = (
        "Keep more batches in flight, or use fewer stages if the model fits."
        if facts.workload.is_serving
        else "Put more micro-batches in a step, or interleave the stages (which changes the "
        "checkpoint's layout). Use fewer stages if the model fits."
    )
    yield JobFinding(
        "pipeline_bubble",
        "Every stage waits while the pipeline fills and drains",
        f"Even stage {stage}, which waits least, waits {amount} of {facts.the_step} for the "
        f"others. {_micro_batches(facts, stages.height)}A faster link does not shorten this. "
        + remedy,
        area="pipeline",
        code="--num-layers-per-virtual-pipeline-stage N  # half the layers of a stage"
        if is_megatron
        else None,
        time_ns=waited_ns,
        ranks=ranks_in(ranks),
        count=facts.replay.steps.height,
        collective=costliest(calls.filter(stage=stage), "waited_ns"),
        saving_ns=round(waited_ns / 2),
        assumption="Half of that waiting goes, as with twice as many virtual stages, or twice as "
        "many micro-batches of half the size. From the schedule's formula, not from a replay.",
        headline=f"Filling and draining the pipeline takes {amount} of {facts.the_step}.",
    )


def _whole_pipelines(facts: Facts) -> pl.DataFrame:
    """The `rank`, `stage` and `pipeline` of each rank in a pipeline that awaits no missing stage.

    That one may be the busiest, and a replay cannot shorten the wait for it.
    """
    ranks = facts.stages.drop_nulls("pipeline").select("rank", "stage", "pipeline")
    if not facts.missing:
        return ranks
    awaiting = _between_stages(facts).filter(pl.col("collective").is_null())["rank"]
    return ranks.filter(~pl.col("rank").is_in(awaiting.implode()).any().over("pipeline"))


def _between_stages(facts: Facts) -> pl.DataFrame:
    """Sends, receives and collectives that wait for another stage, with their `waited_ns`."""
    awaited = facts.stages.select(awaits="rank", awaited_stage="stage")
    began_ns = facts.replay.steps["start_ns"][0]
    is_lone_send = pl.col("direction").is_not_null() & pl.col("collective").is_null()
    return (
        facts.calls.join(facts.stages.drop_nulls("pipeline"), on="rank", how="semi")
        .join(awaited, on="awaits", how="left")
        .filter((pl.col("stage") != pl.col("awaited_stage")) | is_lone_send)
        .with_columns(
            waited_ns=pl.coalesce("waiting_ns", pl.col("dur_ns") - pl.col("transfer_ns"), "dur_ns")
        )
        # Before the first step, ranks wait for each other to start profiling.
        .with_columns(pl.col("waited_ns") - (began_ns - pl.col("start_ns")).clip(0, "waited_ns"))
        .with_columns(pl.col("start_ns").clip(began_ns))
    )


def _micro_batches(facts: Facts, stages: int) -> str:
    last = facts.stages.filter(pl.col("stage") == pl.col("stage").max())["rank"]
    for rank in last:
        passes = facts.summaries[rank].passes.filter(kind="backward")
        counts = passes.group_by("step").len()["len"].unique()
        if len(counts) == 1:
            return (
                f"There are {stages} stages, and the last one runs "
                f"{counted(counts[0], 'backward pass', 'backward passes')} a step. "
            )
    return ""
