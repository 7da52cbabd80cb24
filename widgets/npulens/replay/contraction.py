"""Shrinks a graph of delays to the nodes that matter, without changing any longest path.

Nodes lie in chains. A node's delay is the largest of the delay before it in its chain and, for each
edge into it, the source's delay plus the edge's weight. Most edges are launches, thousands of which
have one source and feed one chain, so that only the heaviest counts.

What is merged depends on the edges alone. So it is planned once, and applied to any weights.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from npulens.model.tables import Ints
from npulens.replay.graph import Flags, Floats

# One for each thread that hands launches on: autograd's and torch_npu's launch thread.
_ROUNDS = 2


class Contraction:
    """`chain` numbers each node's chain, whose first node must be among those that `is_kept`."""

    def __init__(self, chain: Ints, is_kept: Flags, source: Ints, target: Ints) -> None:
        self._chain, self._is_kept = chain, is_kept
        self.source, self.target = source, target
        self._plan: list[Callable[[Floats], Floats]] = []
        self._merge_unread()
        for _ in range(_ROUNDS):
            self._bypass_relays()
            self._merge_unread()

    @property
    def nodes(self) -> Ints:
        """Those that are left, in order."""
        return np.union1d(self._read(), self.target)

    def weights(self, of_edges: Floats) -> Floats:
        """The weights of `source` and `target`, from those of the edges first given."""
        for apply in self._plan:
            of_edges = apply(of_edges)
        return of_edges

    def _read(self) -> Ints:
        is_read = self._is_kept.copy()
        is_read[self.source] = True
        return np.flatnonzero(is_read)

    def _merge_unread(self) -> None:
        """An edge into a node that nothing reads may as well lead to the next one that is read."""
        read = self._read()
        target = np.append(read, -1)[read.searchsorted(self.target)]
        is_used = (target >= 0) & (self._chain[target] == self._chain[self.target])
        used = np.flatnonzero(is_used)
        key = target[used] * len(self._chain) + self.source[used]
        order = np.argsort(key, kind="stable")
        edges, firsts = used[order], np.flatnonzero(np.diff(key[order], prepend=-1))
        self.source, self.target = self.source[edges[firsts]], target[edges[firsts]]
        self._plan.append(lambda weights: np.maximum.reduceat(weights[edges], firsts))

    def _bypass_relays(self) -> None:
        """Where a run of nodes has one source, its readers can read that and the node before it."""
        nodes = self.nodes
        first, stop = self.target.searchsorted(nodes), self.target.searchsorted(nodes, "right")
        only_source = np.where(stop - first == 1, np.append(self.source, -1)[first], -1)
        goes_on = np.append((np.diff(only_source) == 0) & (np.diff(self._chain[nodes]) == 0), False)
        is_relay = (only_source >= 0) & goes_on & ~self._is_kept[nodes]
        before_run = np.maximum.accumulate(np.where(is_relay, 0, nodes))
        read_at = nodes.searchsorted(self.source)
        readers = np.flatnonzero(is_relay[read_at])
        if not len(readers):
            return
        relays = np.flatnonzero(is_relay)
        relay = relays.searchsorted(read_at[readers])
        runs = pl.DataFrame({"run": before_run[relays]})

        def apply(weights: Floats) -> Floats:
            heaviest = runs.select(pl.lit(pl.Series(weights[first[relays]])).alias("weight"), "run")
            so_far = heaviest.select(pl.col("weight").cum_max().over("run")).to_series().to_numpy()
            return np.append(weights, weights[readers] + so_far[relay])

        self.source = np.append(
            np.where(is_relay[read_at], before_run[read_at], self.source),
            only_source[read_at[readers]],
        )
        self.target = np.append(self.target, self.target[readers])
        self._plan.append(apply)
