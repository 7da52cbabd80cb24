"""The critical path: from each step's end, back along whatever was waited for."""

from bisect import bisect_left
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from npulens.model.slice_index import SliceIndex
from npulens.model.tables import NO_SLICE, Ints, as_ints, expand_ranges, slice_ids
from npulens.replay.graph import Graph
from npulens.replay.links import LONGEST_HANDOVER_NS
from npulens.replay.program import Program
from npulens.replay.tasks import NO_TASK

Cause: TypeAlias = Literal["compute", "communication", "copy", "host", "launch", "unexplained"]

PATH = pl.Schema(
    {"step": pl.Int64(), "slice": pl.Int64(), "cause": pl.String()}
    | {
        "start_ns": pl.Int64(),
        "dur_ns": pl.Int64(),
        "link": pl.String(),
        "is_recorded": pl.Boolean(),
    }
)
_NO_LINK = -1
_SPANS = dict.fromkeys(("turn", "lane", "link", "start_ns", "end_ns"), pl.Int64)


def path_of(
    program: Program, windows: pl.DataFrame, index: SliceIndex, step_slices: Ints
) -> pl.DataFrame:
    spans = _walked(program.graph, windows)
    on_lanes = spans.filter(link=_NO_LINK)
    parts = [_of_links(spans.filter(pl.col("link") != _NO_LINK), program.graph)]
    for (lane,), own in on_lanes.group_by("lane"):
        if lane in program.tasks.lanes:
            parts.append(_on_stream(own, lane, program))
        else:
            parts.append(_on_thread(own, lane, program, index, step_slices))
    rows = pl.concat(parts, how="diagonal").sort("turn", "start_ns")
    return rows.with_columns(
        step=windows["step"].gather(rows["turn"]), dur_ns=pl.col("end_ns") - pl.col("start_ns")
    ).select(*PATH)


def _walked(graph: Graph, windows: pl.DataFrame) -> pl.DataFrame:
    """Spans that tile each step: time spent on one lane, or crossing a link between two."""
    waits = graph.links.with_row_index("link").filter(
        "is_binding", pl.col("free_ns") < pl.col("time_ns")
    )
    joins = graph.place(as_ints(waits["lane"]), as_ints(waits["time_ns"])).tolist()
    rows = waits.select(
        "link", "lane", "time_ns", "source_lane", "source_ns", "follows_join"
    ).rows()
    lane_starts = graph.place(np.arange(graph.lanes), np.full(graph.lanes, graph.first_ns))
    offsets = (lane_starts - graph.first_ns).tolist()
    spans = []
    steps = windows.select("lane", "follows_join", "start_ns", "end_ns").iter_rows()
    for turn, (lane, follows_join, start_ns, now_ns) in enumerate(steps):
        while now_ns > start_ns:
            wait = bisect_left(joins, offsets[lane] + now_ns + follows_join) - 1
            if wait < 0 or rows[wait][1] != lane or rows[wait][2] <= start_ns:
                spans.append((turn, lane, _NO_LINK, start_ns, now_ns))
                break
            link, _, time_ns, source_lane, source_ns, follows_join = rows[wait]
            spans.append((turn, lane, _NO_LINK, time_ns, now_ns))
            spans.append((turn, lane, link, max(source_ns, start_ns), time_ns))
            lane, now_ns = source_lane, source_ns
    return pl.DataFrame(spans, _SPANS, orient="row").filter(pl.col("end_ns") > pl.col("start_ns"))


def _of_links(spans: pl.DataFrame, graph: Graph) -> pl.DataFrame:
    links = graph.links.select(pl.col("kind", "is_recorded", "latency_ns").gather(spans["link"]))
    is_unexplained = (pl.col("kind") == "unknown") | (pl.col("latency_ns") > LONGEST_HANDOVER_NS)
    return spans.hstack(links).select(
        "turn",
        "start_ns",
        "end_ns",
        "is_recorded",
        slice=pl.lit(None, pl.Int64),
        link=pl.col("kind").cast(pl.String),
        cause=pl.when(is_unexplained).then(pl.lit("unexplained")).otherwise(pl.lit("launch")),
    )


def _split(spans: pl.DataFrame, cuts: Ints) -> pl.DataFrame:
    """Spans cut at these sorted, distinct times."""
    start, end = as_ints(spans["start_ns"]), as_ints(spans["end_ns"])
    span, cut = expand_ranges(cuts.searchsorted(start, "right"), cuts.searchsorted(end) + 1)
    bounds = np.concatenate([[start.min()], cuts, [end.max()]])
    return pl.DataFrame(
        {
            "turn": as_ints(spans["turn"])[span],
            "start_ns": np.maximum(bounds[cut], start[span]),
            "end_ns": np.minimum(bounds[cut + 1], end[span]),
        }
    )


def _distinct(times: Ints) -> Ints:
    return times[np.diff(times, prepend=times[:1] - 1) > 0]


def _on_stream(spans: pl.DataFrame, lane: int, program: Program) -> pl.DataFrame:
    tasks = program.tasks
    here = tasks.lane == lane
    pieces = _split(spans, _distinct(np.column_stack([tasks.start[here], tasks.end[here]]).ravel()))
    start = as_ints(pieces["start_ns"])
    lanes = np.full(len(start), lane)
    begun, following = tasks.last(lanes, tasks.start, start), tasks.first(lanes, tasks.start, start)
    task = np.where(tasks.end[begun] > start, begun, NO_TASK)
    # A short pause before a task that was already launched is the device starting it.
    pause_ns = tasks.column("start_ns", following) - tasks.column("idle_ns", following)
    is_starting = tasks.column("call", following).is_not_null() & (pause_ns <= LONGEST_HANDOVER_NS)
    idle = pl.when(is_starting).then(pl.lit("launch")).otherwise(pl.lit("unexplained"))
    return pieces.with_columns(
        slice=tasks.column("slice", task), cause=pl.coalesce(tasks.column("cause", task), idle)
    )


def _on_thread(
    spans: pl.DataFrame, lane: int, program: Program, index: SliceIndex, step_slices: Ints
) -> pl.DataFrame:
    threads = program.threads
    pieces = _split(spans, _distinct(threads.marks(lane)))
    start, end = as_ints(pieces["start_ns"]), as_ints(pieces["end_ns"])
    innermost = np.full(len(start), NO_SLICE)
    length = np.append(index.end - index.start, np.iinfo(np.int64).max)
    for track in threads.tracks.filter(lane=lane)["id"]:
        found = index.enclosing(np.full(len(start), track), start, end)
        found[
            np.isin(found, step_slices) | np.isin(found, as_ints(threads.collectives["slice"]))
        ] = NO_SLICE
        innermost = np.where(length[found] < length[innermost], found, innermost)
    return pieces.with_columns(slice=slice_ids(innermost), cause=pl.lit("host"))
