"""Finds the other end of each send and receive in a pipeline, which profilers seldom record."""

from itertools import pairwise

import numpy as np
import polars as pl

from npulens.model.tables import Ints, as_ints, slice_ids

_UNKNOWN = -1
_SEND, _RECV, _BOTH = range(3)
# The two sides of one transfer end closer together than this.
_SAME_END_NS = 1_000_000
_OFFSETS_FROM = 4


class _Stage:
    """One rank's sends and receives, in order."""

    def __init__(self, calls: pl.DataFrame) -> None:
        self.row, self.step, self.way = (as_ints(calls[name]) for name in ("row", "step", "way"))
        self.end = as_ints(calls["end_ns"])
        self.peer = np.full(calls.height, _UNKNOWN)

    def ways_in(self, step: int) -> Ints:
        ways: Ints = self.way[self.step == step]
        return ways


def with_peers(
    calls: pl.DataFrame, pipelines: list[list[int]], origins: pl.DataFrame
) -> pl.DataFrame:
    """`calls` are sends and receives. Those that have a `peer` keep it."""
    ways = {"send": _SEND, "recv": _RECV, "both": _BOTH}
    by_rank = (
        calls.with_row_index("row")
        .filter(pl.col("peer").is_null())
        .join(origins, on="rank", maintain_order="left")
        .select(
            *("rank", "row", "step"),
            way=pl.col("direction").replace_strict(ways, return_dtype=pl.Int64),
            end_ns=pl.col("origin_ns") + pl.col("start_ns") + pl.col("dur_ns"),
        )
        .partition_by("rank", as_dict=True)
    )
    peer = as_ints(calls["peer"]).copy()
    for ranks in pipelines:
        stages = {rank: _Stage(by_rank[rank,]) for rank in ranks if (rank,) in by_rank}
        if len(ranks) == 2:
            for rank, stage in stages.items():
                stage.peer[:] = ranks[ranks[0] == rank]
        elif not _by_schedule(ranks, stages):
            # Interleaved stages also pass from the last rank to the first.
            for first, second in pairwise([*ranks, ranks[0]]):
                if first in stages and second in stages:
                    own, other = _ending_together(stages[first], stages[second])
                    stages[first].peer[own], stages[second].peer[other] = second, first
        for stage in stages.values():
            peer[stage.row] = stage.peer
    return calls.with_columns(peer=slice_ids(peer))


def _by_schedule(ranks: list[int], stages: dict[int, _Stage]) -> bool:
    """GPipe and 1F1B fix the order of a stage's passes, so that no clock is needed."""
    if len(stages) < len(ranks):
        return False
    peers = {rank: stage.peer.copy() for rank, stage in stages.items()}
    last = len(ranks) - 1
    for step in np.unique(stages[ranks[last]].step):
        on_last = stages[ranks[last]].ways_in(step)
        batches = len(on_last) // 2
        is_gpipe = (on_last[:batches] == _RECV).all()
        if not is_gpipe and on_last.tolist() != [_RECV, _SEND] * batches:
            return False
        for place, rank in enumerate(ranks):
            ahead = batches if is_gpipe else min(last - place, batches)
            # 1 for a forward pass, and -1 for a backward one.
            passes = np.array([1] * ahead + [1, -1] * (batches - ahead) + [-1] * ahead, int)
            stage = stages[rank]
            for way, places in ((_SEND, place + passes), (_RECV, place - passes)):
                expected = np.array(ranks)[places[(places >= 0) & (places <= last)]]
                found = (stage.step == step) & (stage.way == way)
                if found.sum() != len(expected) or not len(expected):
                    return False
                peers[rank][found] = expected
    for rank, stage in stages.items():
        stage.peer = peers[rank]
    return True


def _ending_together(first: _Stage, second: _Stage) -> tuple[Ints, Ints]:
    """The calls of each that end with one of the other, at the clock offset that fits the most."""
    own, other = (np.flatnonzero(stage.peer == _UNKNOWN) for stage in (first, second))
    own, other = own[np.argsort(first.end[own])], other[np.argsort(second.end[other])]
    if not len(own) or not len(other):
        return own[:0], other[:0]
    sides = [
        (own[first.way[own] == way], other[(second.way[other] != way) | (way == _BOTH)])
        for way in (_SEND, _RECV, _BOTH)
    ]
    sides = [(ours, theirs) for ours, theirs in sides if len(ours) and len(theirs)]

    def paired(offset_ns: int) -> tuple[Ints, Ints, Ints]:
        found = [(own[:0], own[:0], own[:0])]
        for ours, theirs in sides:
            ends, moved = second.end[theirs], first.end[ours] + offset_ns
            nearest = (ends[:-1] + np.diff(ends) // 2).searchsorted(moved)
            found.append((ours, theirs[nearest], abs(ends[nearest] - moved)))
        ours, theirs, apart = map(np.concatenate, zip(*found, strict=True))
        return ours, theirs, apart

    def misfit(offset_ns: int) -> tuple[int, int]:
        return int(paired(offset_ns)[2].clip(max=_SAME_END_NS).sum()), abs(offset_ns)

    offsets = [
        second.end[other[second.step[other] == first.step[call]]] - first.end[call]
        for call in own[:_OFFSETS_FROM]
    ]
    ours, theirs, apart = paired(min([0, *np.concatenate(offsets).tolist()], key=misfit))
    close = np.argsort(apart, kind="stable")[: (apart < _SAME_END_NS).sum()]
    closest = close[np.unique(theirs[close], return_index=True)[1]]
    return ours[closest], theirs[closest]
