"""Topological order that survives loops."""

import heapq
from collections.abc import Sequence

from npulens.graphs.model import Node

_LOOP_BACK_TYPES = ("NextIteration", "RefNextIteration")


def topological(nodes: Sequence[Node]) -> list[Node]:
    """The given order if it is topological, else the nearest one that is.

    Edges out of NextIteration do not count. Any other cycle is cut at the earliest node left.
    """
    position = {
        node.name: i for i, node in enumerate(nodes) if node.op_type not in _LOOP_BACK_TYPES
    }
    producers = [
        [position[name] for name in node.producers() if name in position] for node in nodes
    ]
    if all(max(before, default=-1) < index for index, before in enumerate(producers)):
        return list(nodes)

    consumers: list[list[int]] = [[] for _ in nodes]
    for index, before in enumerate(producers):
        for producer in before:
            consumers[producer].append(index)
    waiting = [len(before) for before in producers]
    ready = [index for index, count in enumerate(waiting) if count == 0]
    stuck = (index for index in range(len(nodes)) if waiting[index] > 0)
    ordered: list[Node] = []
    while len(ordered) < len(nodes):
        index = heapq.heappop(ready) if ready else next(stuck)
        waiting[index] = 0
        ordered.append(nodes[index])
        for consumer in consumers[index]:
            waiting[consumer] -= 1
            if waiting[consumer] == 0:
                heapq.heappush(ready, consumer)
    return ordered
