"""One rank's graph, reduced to what other ranks can observe: its calls and its steps.

A call is a collective, a send or a receive. Its end is an input of the reduced graph, since other
ranks decide it, and its start is an output. Between them are the longest paths through the rank.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from npulens.model.tables import Ints, as_ints
from npulens.replay.contraction import Contraction
from npulens.replay.graph import Effect, Floats, Graph
from npulens.replay.program import Program

ORIGIN = 0
NO_CALL = -1
# A full queue ties every launch to a task far behind it, so that a sample of those links will do.
_FULL_QUEUE_SAMPLE = 32
# The order of the nodes that share a moment on a lane.
_LANE_START, _CALL_END, _BEFORE_JOIN, _JOIN, _AFTER_JOIN, _SLOTS = range(6)


class Changes(NamedTuple):
    """What each of several changes does to a reduced graph. Both frames list only differences."""

    # change, edge, added_ns
    edges: pl.DataFrame
    # change, call, factor
    calls: pl.DataFrame


@dataclass(frozen=True)
class ReducedGraph:
    """A node happens at the latest of its edges' `source` plus `weight_ns`. `ORIGIN` is at 0.

    A call, and a point that bounds a step, each have a `lane` and a `follows_join`, and come
    `after` the call whose end the critical path back from them reaches first, or `NO_CALL`.
    """

    nodes: int
    # source, target, weight_ns
    edges: pl.DataFrame
    # slice, start_ns, end_ns, start_node, end_node
    calls: pl.DataFrame
    # step, role ("start", "end" or "backlog"), time_ns, node
    bounds: pl.DataFrame
    changes: Changes


def reduce_graph(
    program: Program, bounds: pl.DataFrame, effects: Sequence[Effect | None]
) -> ReducedGraph:
    """`bounds` is from `Windows.bounds`. An effect's place in `effects` is its `change`."""
    calls = program.tasks.rows.filter(cause="communication").sort("start_ns", "slice")
    calls = calls.select("slice", "lane", "start_ns", "end_ns", follows_join=True)
    reduction = _Reduction(program.graph, calls, bounds)
    weights = reduction.weights(Effect())
    work = [program.graph.work_at(*_at(calls, edge)) for edge in ("start_ns", "end_ns")]
    of_edges, of_calls = [_listed(0, "edge", "added_ns", np.zeros(0), 0)], []
    of_calls.append(_listed(0, "call", "factor", np.zeros(0), 1))
    for change, effect in enumerate(effects):
        if effect:
            added_ns = (reduction.weights(effect) - weights).round()
            gained_ns = work[1] - work[0] - (effect.moved(work[1]) - effect.moved(work[0]))
            factor = 1 - gained_ns.round(2) / np.maximum(work[1] - work[0], 1)
            of_edges.append(_listed(change, "edge", "added_ns", added_ns, 0))
            of_calls.append(_listed(change, "call", "factor", factor, 1))
    edges = pl.DataFrame({"source": reduction.source, "target": reduction.target}).cast(pl.Int32)
    return ReducedGraph(
        nodes=reduction.count,
        edges=edges.with_columns(weight_ns=weights),
        calls=calls.with_columns(
            start_node=reduction.numbered(reduction.starts),
            end_node=reduction.numbered(reduction.ends),
            after=reduction.after(reduction.starts),
        ),
        bounds=bounds.with_columns(
            node=reduction.numbered(reduction.bounds), after=reduction.after(reduction.bounds)
        ),
        changes=Changes(pl.concat(of_edges), pl.concat(of_calls)),
    )


def _listed(change: int, index: str, name: str, values: Floats, unchanged: float) -> pl.DataFrame:
    rows = np.flatnonzero(values != unchanged)
    return pl.DataFrame(
        {
            "change": np.full(len(rows), change, np.int32),
            index: rows.astype(np.int32),
            name: values[rows].astype(np.float32),
        }
    )


def _at(rows: pl.DataFrame, time: str, lane: str = "lane") -> tuple[Ints, Ints]:
    return as_ints(rows[lane]), as_ints(rows[time])


class _Reduction:
    """A node's time is its delay plus its place on the axis of work, as in `Graph`."""

    def __init__(self, graph: Graph, calls: pl.DataFrame, bounds: pl.DataFrame) -> None:
        self._first_ns = graph.first_ns
        links = graph.links.with_row_index("link")
        is_full = pl.col("kind") == "full_queue"
        is_sampled = (is_full.cum_sum() % _FULL_QUEUE_SAMPLE == 0) | ~is_full.shift(-1)
        self._sampled = as_ints(
            links.select((~is_full | is_sampled).fill_null(True).arg_true())[:, 0]
        )

        def slot(rows: pl.DataFrame) -> Ints:
            return np.where(rows["follows_join"].to_numpy(), _AFTER_JOIN, _BEFORE_JOIN)

        lane_starts = np.arange(graph.lanes), np.full(graph.lanes, graph.first_ns)
        kinds: list[tuple[tuple[Ints, Ints], Ints | int]] = [
            (lane_starts, _LANE_START),
            (_at(calls, "end_ns"), _CALL_END),
            (_at(links, "time_ns"), _JOIN),
            (_at(bounds, "time_ns"), slot(bounds)),
            (_at(calls, "start_ns"), _AFTER_JOIN),
        ]
        keys = np.concatenate([graph.place(*at) * _SLOTS + within for at, within in kinds])
        order = np.argsort(keys, kind="stable")
        node = np.empty(len(keys), np.int64)
        node[order] = np.arange(len(keys))
        splits = np.cumsum([len(at[0]) for at, _ in kinds[:-1]])
        self._heads, self.ends, joins, self.bounds, self.starts = np.split(node, splits)
        self._work = np.concatenate([graph.work_at(*at) for at, _ in kinds])[order]

        source_at = _at(links, "source_ns", "source_lane")
        sources = keys[order].searchsorted(graph.place(*source_at) * _SLOTS + slot(links)) - 1
        points = graph.points(*source_at, links["follows_join"].to_numpy())
        self._source_work, self._join_work = points.work, self._work[joins]
        self._latency = as_ints(links["latency_ns"]) + points.waited_ns

        is_head = np.zeros(len(keys), bool)
        is_head[np.append(self._heads, self.ends)] = True
        is_kept = is_head.copy()
        is_kept[np.append(self.bounds, self.starts)] = True
        self._contraction = contraction = Contraction(
            np.cumsum(is_head), is_kept, sources[self._sampled], joins[self._sampled]
        )
        self._left = left = contraction.nodes
        follows = np.flatnonzero(~is_head[left])
        self._from = np.append(contraction.source, left[follows - 1])
        self._to = np.append(contraction.target, left[follows])
        self.count = len(left) + 1
        self.source = np.append(self.numbered(self._from), np.full(graph.lanes, ORIGIN))
        self.target = self.numbered(np.append(self._to, self._heads))

        held_by = np.arange(len(keys)) - ~is_head
        is_wait = links.select(pl.col("is_binding") & (pl.col("free_ns") < pl.col("time_ns")))
        waits = as_ints(is_wait.to_series().arg_true())
        held_by[joins[waits]] = sources[waits]
        for _ in range(len(keys).bit_length()):
            held_by = held_by[held_by]
        self._held_by = held_by

    def numbered(self, nodes: Ints) -> Ints:
        return self._left.searchsorted(nodes) + 1

    def after(self, nodes: Ints) -> Ints:
        call = np.full(len(self._held_by), NO_CALL)
        call[self.ends] = np.arange(len(self.ends))
        return call[self._held_by[nodes]]

    def weights(self, effect: Effect) -> Floats:
        lift = effect.moved(self._source_work) + self._latency - effect.moved(self._join_work)
        lift[effect.dropped_links] = -np.inf
        weights = effect.moved(self._work[self._to]) - effect.moved(self._work[self._from])
        lifts = self._contraction.weights(lift[self._sampled])
        weights[: len(lifts)] += lifts
        return np.append(weights, np.full(len(self._heads), self._first_ns))
