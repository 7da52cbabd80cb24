"""Trees of names as frames: node, parent (`ROOT` at the top) and name.

Nodes are numbered level by level, and within a level by parent and then by name.
"""

from itertools import pairwise

import numpy as np
import polars as pl

from npulens.model.tables import Ints, as_ints, as_lists, expand_ranges

ROOT = -1
_PATHS_AT_ONCE = 250


def merge_paths(names: pl.Series, caller: Ints) -> tuple[Ints, pl.DataFrame]:
    """Give items with the same name under the same node one node, a level at a time."""
    builder = _Builder(names)
    by_caller = np.argsort(caller, kind="stable")
    callers = caller[by_caller]
    # The last place is the root's, so that a caller of -1 finds it.
    node = np.full(len(caller) + 1, ROOT)
    level = np.flatnonzero(caller == ROOT)
    while len(level):
        node[level] = builder.add_level(node[caller[level]], level)
        below = expand_ranges(callers.searchsorted(level), callers.searchsorted(level, "right"))
        level = by_caller[below[1]]
    return node[:-1], builder.tree()


def inverted(tree: pl.DataFrame, own: pl.DataFrame, most_names: int) -> tuple[pl.DataFrame, bool]:
    """The paths from each node of `own` out to its callers, with the sums of `own`'s other columns.

    Paths stop growing before they hold `most_names` names in all. The flag says if they are whole.
    """
    builder, parent = _Builder(tree["name"]), as_ints(tree["parent"])
    at, weights = as_ints(own["node"]), own.drop("node").to_numpy()
    node, sums, names = np.full(len(at), ROOT), [weights[:0]], 0
    while len(at) and names < most_names:
        first = builder.count
        node = builder.add_level(node, at)
        names += (builder.count - first) * len(sums)
        sums.append(np.zeros((builder.count - first, weights.shape[1]), np.int64))
        np.add.at(sums[-1], node - first, weights)
        goes_on = parent[at] != ROOT
        at, node, weights = parent[at][goes_on], node[goes_on], weights[goes_on]
    totals = dict(zip(own.drop("node").columns, np.concatenate(sums).T, strict=True))
    return builder.tree().with_columns(**totals), not len(at)


def with_descendants(own: Ints, parent: Ints) -> Ints:
    """Each node's value, plus those of all nodes below it."""
    total = own.copy()
    for level in reversed(_levels(parent)[1:]):
        np.add.at(total, parent[level], total[level].copy())
    return total


def depth_first_places(parent: Ints) -> Ints:
    """Where each node stands when paths are sorted by their names."""
    size = with_descendants(np.ones_like(parent), parent)
    before = np.cumsum(size) - size
    after_parent = before - before[parent.searchsorted(parent)] + 1
    place = np.full(len(parent) + 1, -1)
    for level in _levels(parent):
        place[level] = place[parent[level]] + after_parent[level]
    return place[:-1]


def paths(tree: pl.DataFrame, nodes: Ints) -> pl.Series:
    """For each of these nodes, the names from the top down to it."""
    parent = as_ints(tree["parent"])
    lengths = np.searchsorted([level.stop for level in _levels(parent)], nodes, "right") + 1
    along = np.empty(lengths.sum(), np.uint32)
    place, at = np.cumsum(lengths) - 1, nodes
    while len(at):
        along[place] = at
        goes_on = parent[at] != ROOT
        place, at = place[goes_on] - 1, parent[at][goes_on]
    # In pieces, since grouping holds several copies of its names.
    edges = np.append(0, np.cumsum(lengths))
    cuts = [*range(0, max(len(nodes), 1), _PATHS_AT_ONCE), len(nodes)]
    pieces = (
        as_lists(
            np.repeat(np.arange(first, stop), lengths[first:stop]),
            tree["name"].gather(along[edges[first] : edges[stop]]),
        )
        for first, stop in pairwise(cuts)
    )
    return pl.concat(pieces).alias("path")


def _levels(parent: Ints) -> list[slice]:
    edges = [0, int(parent.searchsorted(0))]
    while edges[-1] < len(parent):
        edges.append(int(parent.searchsorted(edges[-1])))
    return [slice(*bounds) for bounds in pairwise(edges)]


class _Builder:
    def __init__(self, names: pl.Series) -> None:
        self._names = names.unique().sort()
        self._code = as_ints(names.cast(pl.Enum(self._names)).to_physical())
        self._keys = [np.empty(0, np.int64)]
        self.count = 0

    def add_level(self, parents: Ints, items: Ints) -> Ints:
        """The node of each item, which is a position among the names, under its parent node."""
        key, place = np.unique(parents * len(self._names) + self._code[items], return_inverse=True)
        self._keys.append(key)
        self.count += len(key)
        return place + self.count - len(key)

    def tree(self) -> pl.DataFrame:
        parent, code = np.divmod(np.concatenate(self._keys), max(len(self._names), 1))
        return pl.DataFrame(
            {"node": np.arange(self.count), "parent": parent, "name": self._names.gather(code)}
        )
