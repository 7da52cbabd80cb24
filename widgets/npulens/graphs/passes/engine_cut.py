"""GE's cut of a graph into pieces that each run on one engine, with no cycle between pieces."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from npulens.graphs.model import Node


def cut_by_engine(ordered: Sequence[Node], kinds: Sequence[Hashable]) -> list[list[int]]:
    """The positions in each piece, given nodes in topological order and each one's engine.

    Each node's group joins each producer's group of the same kind, unless a second path links them.
    """
    position = {node.name: index for index, node in enumerate(ordered)}
    producers = [
        # An edge that runs against the order closes a loop, and does not count.
        {earlier for name in node.producers() if (earlier := position[name]) < index}
        for index, node in enumerate(ordered)
    ]
    groups = _Groups(producers)
    for index, before in enumerate(producers):
        alike = {groups.of(earlier) for earlier in before if kinds[earlier] == kinds[index]}
        for candidate in sorted(alike, key=groups.turn) if len(alike) > 1 else alike:
            groups.join_unless_bypassed(groups.of(candidate), groups.of(index))
    pieces = defaultdict(list)
    for index in range(len(ordered)):
        pieces[groups.of(index)].append(index)
    return list(pieces.values())


class _Groups:
    """Disjoint sets of nodes, and the acyclic graph between them.

    No edge leads to a lower `_level`, so a path between two groups stays between their levels.
    """

    def __init__(self, producers: Sequence[set[int]]) -> None:
        self._parent = list(range(len(producers)))
        self._level = list(range(len(producers)))
        self.producers = [set(before) for before in producers]
        self.consumers: list[set[int]] = [set() for _ in producers]
        for index, before in enumerate(producers):
            for earlier in before:
                self.consumers[earlier].add(index)

    def of(self, node: int) -> int:
        while self._parent[node] != node:
            self._parent[node] = self._parent[self._parent[node]]
            node = self._parent[node]
        return node

    def turn(self, group: int) -> tuple[int, int]:
        """Producers with the fewest consumer groups are tried first."""
        return len(self.consumers[group]), group

    def join_unless_bypassed(self, source: int, target: int) -> None:
        low, high = self._level[source], self._level[target]
        # Most edges are the only way into or out of a group, which spares the search.
        if len(self.producers[target]) == 1:
            self._level[target] = low
        elif len(self.consumers[source]) == 1:
            self._level[source] = high
        elif self._is_bypassed(source, target):
            return
        self._merge(source, target)

    def _is_bypassed(self, source: int, target: int) -> bool:
        """Whether a second path links two groups. If none does, they are brought to one level."""
        # Searching from both ends in step costs only twice the cheaper search. One end is often a
        # group that holds half the graph.
        low, high = self._level[source], self._level[target]
        after, before = {source}, {target}
        searches = (
            (self._search(target, source, self.producers, before, low, high), before, after, low),
            (self._search(source, target, self.consumers, after, low, high), after, before, high),
        )
        while True:
            for steps, seen, seen_opposite, level in searches:
                reached = next(steps, None)
                if reached in seen_opposite:
                    return True
                if reached is None:
                    # All that this search saw can move to the far end's level without a fault.
                    for group in seen:
                        self._level[group] = level
                    return False

    def _search(
        self, start: int, goal: int, edges: list[set[int]], seen: set[int], low: int, high: int
    ) -> Iterator[int]:
        """The far end of each edge on the way from `start`, but for the direct one to `goal`."""
        pending = [start]
        for group in pending:
            for neighbour in edges[group]:
                if group == start and neighbour == goal:
                    continue
                yield neighbour
                if neighbour not in seen and low <= self._level[neighbour] <= high:
                    seen.add(neighbour)
                    pending.append(neighbour)

    def _degree(self, group: int) -> int:
        return len(self.producers[group]) + len(self.consumers[group])

    def _merge(self, source: int, target: int) -> None:
        self.consumers[source].discard(target)
        self.producers[target].discard(source)
        is_source_smaller = self._degree(source) <= self._degree(target)
        lost, kept = (source, target) if is_source_smaller else (target, source)
        self._parent[lost] = kept
        for edges, opposite in ((self.producers, self.consumers), (self.consumers, self.producers)):
            for neighbour in edges[lost]:
                opposite[neighbour].discard(lost)
                opposite[neighbour].add(kept)
            edges[kept] |= edges[lost]
            edges[lost] = set()
