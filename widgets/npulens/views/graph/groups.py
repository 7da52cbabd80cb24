"""The groups that a graph folds into: subgraphs, name scopes, clusters and runs of nodes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from npulens.graphs.model import Graph, Node, Subgraph
from npulens.graphs.order import topological

ROOT = -1
# More boxes than this take too long to lay out, so a longer list of siblings is cut into runs.
_MOST_SIBLINGS = 250
_RUN_LENGTH = 40
_DEEPEST_SCOPE = 50


@dataclass(eq=False)
class Group:
    kind: Literal["subgraph", "scope", "cluster", "run"]
    label: str
    # Node ids and groups, in the order in which they run.
    children: list["int | Group"] = field(default_factory=list)


@dataclass
class Tree:
    """Items are the graph's nodes by id, then `groups`. A group comes before those inside it."""

    groups: list[Group]
    parents: list[int]


def fold(graph: Graph, clusters: Iterable[tuple[str, Sequence[str]]] = ()) -> Tree:
    """`clusters` are the subgraph and members of each set of nodes that must share an outline."""
    clusters_in = defaultdict(list)
    for name, members in clusters:
        clusters_in[name].append(members)
    parts = []
    count = 0
    for subgraph in graph.subgraphs:
        parts.append(_by_scope(subgraph, count, clusters_in[subgraph.name]))
        count += len(subgraph.nodes)
    root, *nested = parts
    root.children += nested

    tree = Tree([], [ROOT] * count)
    pending = [(ROOT, root)]
    for index, group in pending:
        for child in _in_runs([_unwrapped(child) for child in group.children]):
            if isinstance(child, int):
                tree.parents[child] = index
            else:
                pending.append((len(tree.parents), child))
                tree.parents.append(index)
                tree.groups.append(child)
    return tree


def _by_scope(subgraph: Subgraph, first_id: int, clusters: list[Sequence[str]]) -> Group:
    ids = {node.name: first_id + index for index, node in enumerate(subgraph.nodes)}
    scopes: dict[tuple[str, ...], Group] = {(): Group("subgraph", subgraph.name)}

    def scope(path: tuple[str, ...]) -> Group:
        if path not in scopes:
            scopes[path] = Group("scope", path[-1])
            scope(path[:-1]).children.append(scopes[path])
        return scopes[path]

    cluster_of: dict[str, tuple[Group, tuple[str, ...]]] = {}
    for members in clusters:
        present = [name for name in members if name in ids]
        # A cluster can span scopes, so it sits in the innermost one that holds all of it.
        levels = zip(*map(_scope_path, present), strict=False)
        path = tuple(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels))
        cluster_of |= dict.fromkeys(present, (Group("cluster", "cluster"), path))
    for node in _beside_consumers(topological(subgraph.nodes)):
        if node.name not in cluster_of:
            scope(_scope_path(node.name)).children.append(ids[node.name])
            continue
        cluster, path = cluster_of[node.name]
        if not cluster.children:
            scope(path).children.append(cluster)
        cluster.children.append(ids[node.name])
    return scopes[()]


def _scope_path(name: str) -> tuple[str, ...]:
    return tuple(filter(None, name.split("/", _DEEPEST_SCOPE)[:-1]))


def _beside_consumers(ordered: list[Node]) -> list[Node]:
    """Dumps list all weights first. A run is more use if it holds the weights that it reads."""
    feeders: set[str] = set()
    for node in ordered:
        if len(producers := node.producers()) <= 1 and feeders.issuperset(producers):
            feeders.add(node.name)
    place: dict[str, int] = {}
    for index in reversed(range(len(ordered))):
        own = place.setdefault(ordered[index].name, index)
        for name in feeders.intersection(ordered[index].producers()):
            place[name] = min(own, place.get(name, own))
    return sorted(ordered, key=lambda node: place[node.name])


def _unwrapped(item: int | Group) -> int | Group:
    """A scope around a single item is not worth a box."""
    while isinstance(item, Group) and item.kind == "scope" and len(item.children) == 1:
        [only] = item.children
        if isinstance(only, Group) and only.kind == "scope":
            only.label = f"{item.label}/{only.label}"
        item = only
    return item


def _in_runs(items: list[int | Group]) -> list[int | Group]:
    if len(items) <= _MOST_SIBLINGS:
        return items
    total, length = len(items), 1
    while len(items) > _RUN_LENGTH:
        length *= _RUN_LENGTH
        items = [
            Group(
                "run",
                f"{first + 1:,} to {min(first + length, total):,}",
                items[start : start + _RUN_LENGTH],
            )
            for start, first in zip(
                range(0, len(items), _RUN_LENGTH), range(0, total, length), strict=True
            )
        ]
    return items
