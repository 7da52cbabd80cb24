"""Between the host's own threads."""

import numpy as np
import polars as pl

from npulens.model.tables import as_ints
from npulens.replay.links import LINKS, as_links
from npulens.replay.tasks import Tasks
from npulens.replay.threads import NO_LANE, Threads

# A thread ran in the main thread's place if this share of its ops lie in that one's silences.
_TAKES_TURNS = 0.95


def thread_links(
    threads: Threads, tasks: Tasks, step_starts: pl.Series, first_ns: int
) -> pl.DataFrame:
    launching = set(tasks.launched["issuer_lane"])
    lanes = (launching | threads.autograd_lanes) - {threads.main} - set(threads.dequeues["lane"])
    if threads.main == NO_LANE or not lanes:
        return LINKS.to_frame()
    # Runtime calls are left out: a profiler may file those of a watchdog under the wrong thread.
    ops = threads.ops.select("lane", "start_ns", "end_ns")
    marks = np.sort(ops.filter(lane=threads.main).drop("lane").to_numpy().ravel())
    links = []
    for lane in sorted(lanes):
        has_ops = lane in ops["lane"]
        slices = (ops if has_ops else threads.slices.select(ops.columns)).filter(lane=lane)
        start, end = as_ints(slices["start_ns"]), as_ints(slices["end_ns"])
        silence = marks.searchsorted(start, "right")
        is_within = end <= np.append(marks, np.iinfo(np.int64).max)[silence]
        takes_turns = has_ops and is_within.mean() >= _TAKES_TURNS
        if lane in threads.autograd_lanes or takes_turns:
            silence_end = pl.Series(marks).append(pl.Series([None], dtype=pl.Int64)).gather(silence)
            turns = slices.with_columns(turn=silence, silence_end_ns=silence_end)
            links += _taking_turns(turns, threads.main, first_ns)
        else:
            links.append(_keeping_pace(slices, step_starts, threads.main, first_ns))
    return pl.concat(links)


def _runs(slices: pl.DataFrame, first_ns: int) -> pl.DataFrame:
    """The slices of each `turn` as one run, and when the thread was last busy before it."""
    end = pl.col("end_ns")
    return (
        slices.group_by("turn")
        .agg(pl.exclude("end_ns").min(), end.max())
        .sort("turn")
        # Runs that touch are one.
        .group_by(
            (pl.col("start_ns") > end.cum_max().shift()).fill_null(True).cum_sum().alias("run")
        )
        .agg(pl.exclude("end_ns", "silence_end_ns").min(), pl.col("^(silence_)?end_ns$").max())
        .sort("run")
        .with_columns(idle_ns=end.cum_max().shift().fill_null(first_ns), time_ns="start_ns")
    )


def _taking_turns(slices: pl.DataFrame, main: int, first_ns: int) -> list[pl.DataFrame]:
    """The main thread calls `backward()` and sleeps until the autograd thread is done."""
    runs = _runs(slices, first_ns)
    there = as_links(
        runs, "thread", source_lane=pl.lit(main), source_ns="start_ns", follows_join=True
    )
    returned = pl.min_horizontal("end_ns", "silence_end_ns")
    back = as_links(
        runs.filter(returned > pl.col("start_ns")),
        "thread",
        source_lane="lane",
        source_ns=returned,
        follows_join=True,
        lane=pl.lit(main),
        idle_ns="start_ns",
        time_ns=returned,
    )
    return [there, back]


def _keeping_pace(
    slices: pl.DataFrame, step_starts: pl.Series, main: int, first_ns: int
) -> pl.DataFrame:
    """What wakes any other thread is not recorded, so it keeps its place in each step."""
    turn = as_ints(step_starts).searchsorted(as_ints(slices["start_ns"]), "right")
    began = pl.Series([None], dtype=pl.Int64).append(step_starts).gather(turn)
    runs = _runs(slices.with_columns(turn=turn, source_ns=began), first_ns)
    return as_links(runs, "thread", source_lane=pl.lit(main), follows_join=True)
