"""The longest paths from node 0 of a large graph, a wave of nodes at a time.

Ranks run side by side, so a job's graph is as deep as one rank's however many there are.
"""

import numpy as np

from npulens.model.tables import Ints, expand_ranges
from npulens.replay.graph import Floats


class Waves:
    """Every node but 0 has an edge into it. Every cycle has a node of `may_give_way`.

    On a cycle, the first such node that can goes ahead without its late edges. `cycles` counts it.
    """

    def __init__(self, count: int, source: Ints, target: Ints, may_give_way: Ints) -> None:
        self._count, self.cycles = count, 0
        wave = self._number(source, target, may_give_way)
        used = np.flatnonzero(wave[source] < wave[target])
        self._edges = used[np.lexsort((target[used], wave[target[used]]))]
        self._source, target = source[self._edges], target[self._edges]
        self._firsts = np.append(np.flatnonzero(np.diff(target, prepend=-1)), len(target))
        self._nodes = target[self._firsts[:-1]]
        starts = np.flatnonzero(np.diff(wave[self._nodes], prepend=-1))
        self._bounds: list[int] = [*starts.tolist(), len(self._nodes)]

    def times(self, weights: Floats) -> Floats:
        """`weights` has a row for each edge, and the result one for each node."""
        time, weights = np.zeros((self._count, weights.shape[1])), weights[self._edges]
        firsts = self._firsts
        for start, stop in zip(self._bounds, self._bounds[1:], strict=False):
            edges = slice(firsts[start], firsts[stop])
            time[self._nodes[start:stop]] = np.maximum.reduceat(
                time[self._source[edges]] + weights[edges], firsts[start:stop] - edges.start
            )
        return time

    def _number(self, source: Ints, target: Ints, may_give_way: Ints) -> Ints:
        by_source = target[np.argsort(source, kind="stable")]
        first = np.append(0, np.cumsum(np.bincount(source, minlength=self._count)))
        entering = np.bincount(target, minlength=self._count)
        awaited = entering.copy()
        wave = np.full(self._count, self._count)
        ready, number = np.zeros(1, np.int64), 0
        while len(ready):
            wave[ready] = number
            reached, edges = np.unique(
                by_source[expand_ranges(first[ready], first[ready + 1])[1]], return_counts=True
            )
            awaited[reached] -= edges
            ready, number = reached[awaited[reached] == 0], number + 1
            if not len(ready):
                may_give_way = may_give_way[awaited[may_give_way] > 0]
                ready = may_give_way[awaited[may_give_way] < entering[may_give_way]][:1]
                awaited[ready] = -1
                self.cycles += len(ready)
        return wave
