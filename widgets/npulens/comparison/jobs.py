"""What changed between two runs of a job. Ranks are compared by stage and group, not by number."""

import polars as pl

from npulens.comparison.changes import Samples, changes
from npulens.model.notes import counted, format_duration
from npulens.ranks.job import Ranks
from npulens.ranks.stages import bubbles_by_step

_PATH_PARTS = {"work": "ranks' own work", "transfer": "calls", "absent": "missing ranks"}
_STAGE_PARTS = {"work_ns": "own work", "computing_ns": "computing", "bubble_ns": "bubble"}
_COUNTS = ("before_count", "after_count")
_FINDING = ("advisor", "title")


def step_changes(before: Ranks, after: Ranks) -> pl.DataFrame:
    """The `part` named "step", and then the parts of its critical path, which add up to it."""

    def rows(job: Ranks) -> pl.DataFrame:
        parts = job._facts.replay.legs.select(
            "step",
            group=pl.col("kind").replace_strict(_PATH_PARTS),
            ns=pl.col("end_ns") - pl.col("start_ns"),
        )
        return pl.concat([job.steps.select("step", group=pl.lit("step"), ns="dur_ns"), parts])

    table = _changes(before, after, rows(before), rows(after)).rename({"group": "part"})
    return table.sort(pl.col("part") != "step", maintain_order=True)


def stage_changes(before: Ranks, after: Ranks) -> pl.DataFrame:
    """A row per `stage` and `part`, for the stage's mean rank."""

    def rows(job: Ranks) -> pl.DataFrame:
        places = job._structure.places
        bubbles = bubbles_by_step(places, job._calls)
        return (
            job._gathered("steps")
            .join(job.steps, on="step", how="semi", nulls_equal=True)
            .join(bubbles, on=["rank", "step"], how="left", nulls_equal=True)
            .join(places.drop_nulls("stage"), on="rank")
            .group_by("stage", "step")
            .agg(pl.col(*_STAGE_PARTS).mean())
            .unpivot(list(_STAGE_PARTS), index=["stage", "step"], value_name="ns")
            .drop_nulls("ns")
            .select("step", "ns", group=pl.format("{} {}", "stage", "variable"))
        )

    stage, part = (pl.col("group").str.split(" ").list.get(place) for place in (0, 1))
    # What one run did not record took no known time.
    table = _changes(before, after, rows(before), rows(after), absent_is_zero=False)
    return table.select(
        stage.cast(pl.Int64).alias("stage"),
        part.replace_strict(_STAGE_PARTS, return_dtype=pl.String).alias("part"),
        pl.exclude("group"),
    ).sort("stage", "part", descending=[False, True])


def group_changes(before: Ranks, after: Ranks) -> pl.DataFrame:
    """A row per `group` name: the time of its calls on a mean member that no compute hides."""

    def rows(job: Ranks) -> pl.DataFrame:
        calls = job._calls.join(job.steps, on="step", how="semi", nulls_equal=True)
        return (
            calls.with_columns(pl.col("group").fill_null("no group"))
            .group_by("group", "step")
            .agg(ns=pl.sum("exposed_ns") / pl.col("rank").n_unique())
        )

    return _changes(before, after, rows(before), rows(after))


def finding_changes(before: Ranks, after: Ranks) -> pl.DataFrame:
    """Each finding's `status` (gone, new or kept), and each run's predicted saving per step."""
    first, second = (
        job._advice.group_by(_FINDING).agg(
            (pl.max("saving_ns") // job.steps.height).alias(f"{name}_saving_ns"),
            pl.lit(True).alias(name),
        )
        for name, job in (("before", before), ("after", after))
    )
    is_gone, is_new = pl.col("after").is_null(), pl.col("before").is_null()
    status = pl.when(is_gone).then(pl.lit("gone")).when(is_new).then(pl.lit("new"))
    savings = pl.col("before_saving_ns", "after_saving_ns")
    return (
        first.join(second, on=_FINDING, how="full", coalesce=True)
        .sort(~is_gone, ~is_new, -pl.max_horizontal(savings), *_FINDING, nulls_last=True)
        .select(*_FINDING, status.otherwise(pl.lit("kept")).alias("status"), savings)
    )


def change_in_words(steps: pl.DataFrame) -> str:
    """From the frame of `step_changes`."""
    step, *parts = steps.to_dicts()
    was, now = (format_duration(step[f"{side}_ns"]) for side in ("before", "after"))
    amount = f"{was} before and {now} after"
    if step["change"] is not None:
        amount += f" ({step['change']:+.1%})"
    if step["verdict"] == "noise":
        return f"No clear change: a step takes {amount}, which is within the noise."
    if step["verdict"] is None:
        return f"The noise is unknown: a step takes {amount}."
    largest = max(parts, key=lambda part: part["change_ns"] * step["change_ns"])
    return (
        f"{step['verdict'].capitalize()}: a step takes {amount}. The critical path changes most "
        f"in {largest['part']}, from {format_duration(largest['before_ns'])} to "
        f"{format_duration(largest['after_ns'])}."
    )


def job_caveats(before: Ranks, after: Ranks) -> list[str]:
    """Why the runs may not be comparable."""
    jobs = {"Before": before, "After": after}
    sizes = [job.world_size or len(job) + len(job.missing) for job in jobs.values()]
    stages = [job.stages["stage"].n_unique() for job in jobs.values()]
    steps = min(job.steps.height for job in jobs.values())
    is_host_bound = any(
        each.verdict.limit == "host" for job in jobs.values() for each in job._summaries.values()
    )
    caveats = {
        f"The jobs have {counted(sizes[0], 'rank')} and {counted(sizes[1], 'rank')}, so their "
        "steps may not do the same work.": sizes[0] != sizes[1],
        f"The jobs have {counted(stages[0], 'stage')} and {counted(stages[1], 'stage')}, so "
        "stages of one number hold different layers.": stages[0] != stages[1],
        "Only one of the jobs is synthetic.": before.is_synthetic != after.is_synthetic,
        "A run has only one step, so a change cannot be told from noise.": steps < 2,
        "A host limits some ranks. Its speed can differ between two runs by more than the noise "
        "shown, so also compare one rank of each, which allows for that.": is_host_bound,
    }
    own = [f"{name}: {text}" for name, job in jobs.items() for text in job.warnings]
    return [*(text for text, holds in caveats.items() if holds), *own]


def _changes(
    before: Ranks, after: Ranks, was: pl.DataFrame, now: pl.DataFrame, absent_is_zero: bool = True
) -> pl.DataFrame:
    first, second = (
        Samples(rows.with_columns(count=1), job.steps.height)
        for job, rows in ((before, was), (after, now))
    )
    return changes(first, second, absent_is_zero=absent_is_zero).drop(_COUNTS)
