"""Lets a rank that has only communication tables follow a peer that has kernels.

Its time between calls would otherwise stay fixed, and it would hold up every predicted step.
"""

from collections import defaultdict

import numpy as np
import polars as pl

from npulens.model.tables import as_ints
from npulens.ranks.summary import Summaries
from npulens.replay.reduction import ReducedGraph
from npulens.replay.waves import Waves


def find_stand_ins(summaries: Summaries, places: pl.DataFrame) -> dict[int, int]:
    """For each such rank, the first rank of its stage that made the same calls, if any."""
    stages = dict(places.select("rank", "stage").rows())
    alike = defaultdict(list)
    if any(summary.capture.has_only_collectives for summary in summaries.values()):
        for rank, summary in summaries.items():
            if summary.calls.height == summary.graph.calls.height:
                alike[stages[rank], tuple(summary.calls["op_type"])].append(rank)
    stand_ins: dict[int, int] = {}
    for ranks in alike.values():
        lacking = [rank for rank in ranks if summaries[rank].capture.has_only_collectives]
        if peers := sorted(set(ranks) - set(lacking)):
            stand_ins |= dict.fromkeys(lacking, peers[0])
    return stand_ins


def moved_starts(graph: ReducedGraph, edges: pl.DataFrame) -> pl.Series:
    """How much later each call starts with `added_ns` on some `edge`, if none changes length."""
    calls = graph.calls
    starts, ends = as_ints(calls["start_node"]), as_ints(calls["end_node"])
    source, target = (as_ints(graph.edges[end]) for end in ("source", "target"))
    waves = Waves(graph.nodes, np.append(source, starts), np.append(target, ends), ends)
    measured = np.append(graph.edges["weight_ns"], calls["end_ns"] - calls["start_ns"])
    weights = np.column_stack([measured, measured])
    weights[as_ints(edges["edge"]), 1] += edges["added_ns"].to_numpy()
    return pl.Series(np.diff(waves.times(weights)[starts])[:, 0])


def following(calls: pl.DataFrame, moved_ns: pl.Series) -> pl.DataFrame:
    """The `arrivals` of a `JobChange` that move one rank's `calls` as its stand-in's moved."""
    moved = pl.col("moved_ns")
    gap_ns = pl.col("start_ns") - pl.col("end_ns").shift()
    added_ns = pl.max_horizontal(moved - moved.shift(fill_value=0), -gap_ns)
    return calls.with_columns(moved_ns=moved_ns).select("call", added_ns=added_ns.over("lane"))
