"""The stages of a pipeline: what each rank does in a step, and how long it waits for the others."""

import polars as pl

_START = pl.col("start_ns")


def stage_table(places: pl.DataFrame, calls: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """A row per rank, with means per step. `calls` is from `timed_calls`."""
    of_steps = bubbles_by_step(places, calls).join(
        steps, on=["rank", "step"], how="semi", nulls_equal=True
    )
    bubbles = of_steps.group_by("rank").agg(pl.sum("bubble_ns"))
    means = steps.group_by("rank").agg(pl.col("computing_ns", "work_ns").mean(), steps=pl.len())
    return (
        places.join(bubbles, on="rank", how="left", maintain_order="left")
        .join(means, on="rank", how="left", maintain_order="left")
        .with_columns(pl.col("bubble_ns").fill_null(0) / pl.col("steps"))
        .with_columns(pl.col("^.*_ns$").round().cast(pl.Int64))
        .drop("steps")
    )


def bubbles_by_step(places: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    """The `bubble_ns` of each `rank` of a pipeline in each `step`."""
    # Without the other side or the profiler's own figure, a transfer counts as short.
    sends = (
        calls.drop_nulls("direction")
        .join(places.drop_nulls("pipeline"), on="rank", how="semi")
        .with_columns(waited_ns=pl.col("dur_ns") - pl.col("transfer_ns").fill_null(0))
    )
    return waited_by_rank(sends, "step").rename({"waited_ns": "bubble_ns"})


def waited_by_rank(calls: pl.DataFrame, *also_by: str) -> pl.DataFrame:
    """Each rank's sum of `waited_ns`, with which its calls begin."""
    end = _START + pl.col("waited_ns")
    # A send and a receive may wait at once, and a receive posted early may wait beside compute.
    alone_ns = end - pl.max_horizontal(_START, end.cum_max().shift())
    return (
        calls.sort("rank", "start_ns")
        .group_by("rank", *also_by)
        .agg(waited_ns=alone_ns.clip(0, pl.col("exposed_ns")).sum())
    )


def schedule_of(
    places: pl.DataFrame, calls: pl.DataFrame, passes: pl.DataFrame, shifts: pl.DataFrame
) -> pl.DataFrame:
    """The spans of a pipeline chart, on the job's axis. Ranks outside any pipeline have none."""
    dur, waiting = pl.col("dur_ns"), pl.col("waiting_ns")
    calls = calls.with_columns(
        waiting_ns=(dur - pl.col("transfer_ns")).fill_null(waiting).fill_null(0)
    )
    kind = (
        pl.when(pl.col("direction").is_null()).then(pl.lit("collective")).otherwise(pl.lit("send"))
    )
    is_overlapped = (2 * pl.col("exposed_ns") < dur).alias("is_overlapped")
    own = ("rank", "step", "collective", "group", "group_id", is_overlapped)
    spans = [
        passes.join(shifts, on="rank").with_columns(_START + pl.col("shift_ns")),
        calls.select(*own, "start_ns", kind=pl.lit("wait"), dur_ns=waiting),
        calls.select(*own, _START + waiting, dur - waiting, kind=kind),
    ]
    return (
        pl.concat(spans, how="diagonal")
        .filter(dur > 0)
        .join(places.drop_nulls("pipeline"), on="rank")
        .select(
            *("rank", "stage", "step", "kind", "start_ns", "dur_ns"),
            *("collective", "group", "group_id", "is_overlapped"),
        )
        .sort("rank", "start_ns", "kind")
    )
