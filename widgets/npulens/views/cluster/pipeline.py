"""The pipeline chart's rows: every rank of a small job, or one pipeline of a large one."""

from typing import TypedDict

import polars as pl

from npulens.ranks.job import Ranks

_MOST_ROWS = 16
# A saved page holds pipelines until they have this many spans.
_MOST_SAVED_SPANS = 60_000


class Chart(TypedDict):
    ranks: list[int]
    stages: list[int]
    is_saved: bool


def charts_of(ranks: Ranks) -> list[Chart]:
    """Those that hold the critical path longest come first."""
    legs = ranks._facts.replay.legs
    held = legs.group_by("rank").agg(held_ns=(pl.col("end_ns") - pl.col("start_ns")).sum())
    rows = (
        ranks.stages.drop_nulls("pipeline")
        .join(held, on="rank", how="left")
        .join(ranks.schedule.group_by("rank").len("spans"), on="rank", how="left")
        .sort("stage", "rank")
    )
    if rows.height <= _MOST_ROWS:
        rows = rows.with_columns(pipeline=pl.col("pipeline") * 0)
    spans = pl.col("spans")
    charts = (
        rows.group_by("pipeline")
        .agg(pl.sum("held_ns", "spans"), ranks="rank", stages="stage")
        .sort(-pl.col("held_ns"), "pipeline")
        .select("ranks", "stages", spans.cum_sum() - spans < _MOST_SAVED_SPANS)
    )
    return [Chart(ranks=row[0], stages=row[1], is_saved=row[2]) for row in charts.rows()]


def spans_of(ranks: Ranks, chosen: list[int]) -> pl.DataFrame:
    """Their rows of `ranks.schedule`, and the critical path on them as spans of kind `path`."""
    is_chosen = pl.col("rank").is_in(chosen)
    path = ranks._facts.replay.legs.filter(is_chosen).select(
        "rank", "start_ns", dur_ns=pl.col("end_ns") - pl.col("start_ns"), kind=pl.lit("path")
    )
    own = ranks.schedule.filter(is_chosen).drop("stage", "step")
    return pl.concat([own, path], how="diagonal").sort("rank", "start_ns")
