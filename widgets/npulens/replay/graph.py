"""The dependency graph, reduced to its joins, and the replay of it.

All lanes are laid end to end on one axis of work, on which waiting takes no room. A change
stretches parts of that axis. A point then happens at its place on the axis plus its lane's delay
so far, and that delay is a running maximum over the lane's links.

Nothing here refers to a profile, so a graph can be sent between processes.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from npulens.model.tables import Ints, as_ints
from npulens.replay.links import with_latencies

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]


class Points(NamedTuple):
    work: Ints
    # The last node before each point on its lane.
    node: Ints
    # How far into a wait each point is. Only slices that overlap wrongly put one there.
    waited_ns: Ints


@dataclass(frozen=True)
class Effect:
    """A change in the graph's terms: how long stretches of work become, and which links go."""

    # Sorted places on the axis of work, and the time gained up to each.
    knots: Floats = field(default_factory=lambda: np.zeros(1))
    gained_ns: Floats = field(default_factory=lambda: np.zeros(1))
    dropped_links: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def only_shortens(self) -> bool:
        return bool((np.diff(self.gained_ns) >= 0).all())

    @property
    def only_lengthens(self) -> bool:
        return not len(self.dropped_links) and bool((np.diff(self.gained_ns) <= 0).all())

    def moved(self, work: Ints) -> Floats:
        moved: Floats = work - np.interp(work, self.knots, self.gained_ns)
        return moved


class Graph:
    """Node `i` is row `i` of `links`. After those, each lane has a node for its start."""

    def __init__(self, links: pl.DataFrame, lanes: int, first_ns: int, last_ns: int) -> None:
        self.links = with_latencies(links)
        self.lanes, self.first_ns, self.last_ns = lanes, first_ns, last_ns
        self._lane = as_ints(self.links["lane"])
        self._join_place = self.place(self._lane, as_ints(self.links["time_ns"]))
        self._blocks, cyclic = self._schedule(self._node_at(*self._source_columns()))
        self.cycles = len(cyclic)
        if cyclic:
            self.links = _without_sources(self.links, cyclic)

        waits = self.links.filter("is_binding")
        lane = as_ints(waits["lane"])
        self._wait_start = np.append(-1, self.place(lane, as_ints(waits["free_ns"])))
        self._wait_stop = np.append(-1, self.place(lane, as_ints(waits["time_ns"])))
        self._waited = np.cumsum(self._wait_stop - self._wait_start)

        self._joins = self._work(self._join_place)
        self._sources = self.points(*self._source_columns())
        self._latency = as_ints(self.links["latency_ns"]) + self._sources.waited_ns
        self._starts = self.work_at(np.arange(lanes), np.full(lanes, first_ns))

    def work_at(self, lane: Ints, time_ns: Ints) -> Ints:
        return self._work(self.place(lane, time_ns))

    def points(self, lane: Ints, time_ns: Ints, follows_join: Flags) -> Points:
        place = self.place(lane, time_ns)
        wait = self._wait_start.searchsorted(place) - 1
        is_waiting = place + follows_join <= self._wait_stop[wait]
        waited_ns = np.where(is_waiting, place - self._wait_start[wait], 0)
        return Points(self._work(place), self._node_at(lane, time_ns, follows_join), waited_ns)

    def replay(self, effects: Sequence[Effect], points: Points) -> Floats:
        """When each point happens, with a column for each effect."""
        count = self.links.height
        lift = np.empty((count, len(effects)))
        delay = np.empty((count + self.lanes, len(effects)))
        for column, effect in enumerate(effects):
            reached = effect.moved(self._sources.work) + self._latency
            lift[:, column] = reached - effect.moved(self._joins)
            lift[effect.dropped_links, column] = -np.inf
            delay[count:, column] = self.first_ns - effect.moved(self._starts)
        source, running_max = self._sources.node, np.maximum.accumulate
        for first, stop, previous in self._blocks:
            block = delay.take(source[first:stop], axis=0)
            block += lift[first:stop]
            np.maximum(block[0], delay[previous], out=block[0])
            running_max(block, axis=0, out=delay[first:stop])
        moved = np.column_stack([each.moved(points.work) + points.waited_ns for each in effects])
        return delay[points.node] + moved

    def place(self, lane: Ints, time_ns: Ints) -> Ints:
        span = self.last_ns - self.first_ns
        place: Ints = lane * (span + 1) + np.clip(time_ns - self.first_ns, 0, span)
        return place

    def _work(self, place: Ints) -> Ints:
        wait = self._wait_start.searchsorted(place, "right") - 1
        work: Ints = np.maximum(place, self._wait_stop[wait]) - self._waited[wait]
        return work

    def _node_at(self, lane: Ints, time_ns: Ints, follows_join: Flags) -> Ints:
        node = self._join_place.searchsorted(self.place(lane, time_ns) + follows_join) - 1
        return np.where(np.append(self._lane, -1)[node] == lane, node, len(self._lane) + lane)

    def _source_columns(self) -> tuple[Ints, Ints, Flags]:
        lane, time_ns, follows_join = self.links.select("source_lane", "source_ns", "follows_join")
        return as_ints(lane), as_ints(time_ns), follows_join.to_numpy()

    def _schedule(self, source_nodes: Ints) -> tuple[list[tuple[int, int, int]], list[int]]:
        """Runs of a lane's nodes whose sources are in earlier runs, and links that close cycles.

        A run is its first node, the node after its last, and the lane's node before it.
        """
        count, source = len(self._lane), source_nodes.tolist()
        bounds = self._lane.searchsorted(np.arange(self.lanes + 1)).tolist()
        cursor = bounds[:-1]
        is_done = bytearray(count) + b"\1" * self.lanes
        blocks, cyclic = [], []
        runnable = list(range(self.lanes))
        blocked_by: defaultdict[int, list[int]] = defaultdict(list)
        while runnable or blocked_by:
            if not runnable:
                runnable = [lane for lanes in blocked_by.values() for lane in lanes]
                blocked_by.clear()
                node = self._on_cycle(cursor[runnable[0]], source, cursor)
                cyclic.append(node)
                source[node] = count
            lane = runnable.pop()
            first = stop = cursor[lane]
            end = bounds[lane + 1]
            while stop < end and is_done[source[stop]]:
                stop += 1
            if stop < end:
                blocked_by[int(self._lane[source[stop]])].append(lane)
            if stop > first:
                blocks.append((first, stop, first - 1 if first > bounds[lane] else count + lane))
                is_done[first:stop] = b"\1" * (stop - first)
                cursor[lane] = stop
                runnable += blocked_by.pop(lane, [])
        return blocks, cyclic

    def _on_cycle(self, node: int, source: list[int], cursor: list[int]) -> int:
        """Follow blocked lanes to the lanes that block them, until one comes round again."""
        seen = set()
        while node not in seen:
            seen.add(node)
            node = cursor[self._lane[source[node]]]
        return node


def _without_sources(links: pl.DataFrame, rows: list[int]) -> pl.DataFrame:
    """Turn these links into waits of a fixed length, for nothing known."""
    is_cut = pl.int_range(pl.len()).is_in(rows)
    cut = {
        "kind": pl.lit("unknown", links.schema["kind"]),
        "source_lane": pl.col("lane"),
        "source_ns": pl.col("free_ns"),
        "source_slice": pl.lit(None),
        "follows_join": pl.col("free_ns") < pl.col("time_ns"),
        "latency_ns": pl.when("is_binding")
        .then(pl.col("time_ns") - pl.col("free_ns"))
        .otherwise(0),
    }
    return links.with_columns(
        pl.when(is_cut).then(value).otherwise(name).alias(name) for name, value in cut.items()
    )
