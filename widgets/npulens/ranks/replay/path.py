"""Fills the outline of a job's critical path with the slices of the ranks that it visits."""

from functools import partial

import polars as pl

from npulens.model.profile import Profile
from npulens.ranks.replay.steps import JobReplay
from npulens.ranks.rereading import Rereading
from npulens.replay.path import PATH
from npulens.replay.steps import replay_of

JOB_PATH = pl.Schema({"step": pl.Int64(), "rank": pl.Int64()} | PATH)
_START, _END, _SHIFT = pl.col("start_ns"), pl.col("end_ns"), pl.col("shift_ns")


def job_path(replay: JobReplay, shifts: pl.DataFrame, rereading: Rereading) -> pl.DataFrame:
    """`start_ns` is on the job's axis, and `slice` is an id in its `rank`."""
    legs = replay.legs.join(shifts.select("rank", "shift_ns"), on="rank").with_columns(
        leg=pl.int_range(pl.len())
    )
    work = legs.filter(kind="work")
    # The path may reach a rank before that began to record.
    began = _SHIFT.clip(_START, _END)
    unrecorded = work.select("step", "rank", _START, end_ns=began, cause=pl.lit("unexplained"))
    work = work.with_columns(start_ns=began).filter(_END > _START)
    spans = work.select(
        *("rank", "lane", "follows_join", _START - _SHIFT),
        end_ns=pl.max_horizontal("point_ns", _END) - _SHIFT,
        step="leg",
    ).partition_by("rank", as_dict=True)
    paths = rereading.run({rank: partial(_through, spans=own) for (rank,), own in spans.items()})
    details = (
        pl.concat([PATH.to_frame(), *paths.values()])
        .rename({"step": "leg"})
        .join(work.select("leg", "step", "rank", "end_ns", "shift_ns"), on="leg")
        .with_columns(_START + _SHIFT)
        .with_columns(pl.min_horizontal(_END, _START + pl.col("dur_ns")))
    )
    is_transfer = pl.col("kind") == "transfer"
    calls = legs.drop_nulls("call").select(
        *("step", "rank", "start_ns", "end_ns"),
        slice=pl.when(is_transfer).then(pl.lit(replay.graph.calls["slice"]).gather("call")),
        cause=pl.when(is_transfer).then(pl.lit("communication")).otherwise(pl.lit("unexplained")),
        link=pl.when(~is_transfer).then(pl.lit("missing_rank")),
    )
    return (
        pl.concat([details, calls, unrecorded], how="diagonal_relaxed")
        .with_columns(dur_ns=_END - _START)
        .filter(_END > _START)
        .select(*JOB_PATH)
        .cast(JOB_PATH)
        .sort("start_ns")
    )


def _through(profile: Profile, spans: pl.DataFrame) -> pl.DataFrame:
    return replay_of(profile).path_through(spans)
