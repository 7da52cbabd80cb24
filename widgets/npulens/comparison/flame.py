"""Two runs' call trees as one, with the change at each node."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from npulens.analysis.flame import CallTree, Over, call_tree, weigh
from npulens.analysis.scope import Scope
from npulens.analysis.trees import merge_paths, with_descendants
from npulens.comparison.changes import Samples, changes
from npulens.comparison.side import Side, without_places
from npulens.errors import InputError
from npulens.model.device_tasks import device_tasks
from npulens.model.tables import Ints, as_ints

WEIGHTS = ("host", "device")


def flame_changes(before: Side, after: Side, over: Over, time: str) -> pl.DataFrame:
    """node, parent (-1 at the top), name, and the `changes` of all below it. Parents come first."""
    if time not in WEIGHTS:
        raise InputError(f"time is one of {WEIGHTS}, not {time!r}.")
    first, second = call_tree(before.profile, over), call_tree(after.profile, over)
    offset, parent = first.nodes.height, pl.col("parent")
    moved = second.nodes.with_columns(
        parent=pl.when(parent < 0).then(-1).otherwise(parent + offset)
    )
    both = pl.concat([first.nodes, moved]).with_columns(without_places(pl.col("name")))
    node, nodes = merge_paths(both["name"], as_ints(both["parent"]))
    table = changes(
        _samples(before, first, node[:offset], time), _samples(after, second, node[offset:], time)
    )
    return nodes.join(table.rename({"group": "node"}), on="node").sort("node")


def with_paths(tree: pl.DataFrame) -> pl.DataFrame:
    """`flame_changes` with each node's `path` of names, the largest change first."""
    paths: dict[int, list[str]] = {-1: []}
    for node, parent, name in tree.select("node", "parent", "name").iter_rows():
        paths[node] = [*paths[parent], name]
    path = pl.Series("path", list(paths.values())[1:], dtype=pl.List(pl.String))
    return tree.select(path, pl.exclude("node", "parent", "name")).sort(
        -pl.col("change_ns").abs(), nulls_last=True, maintain_order=True
    )


def _samples(side: Side, tree: CallTree, merged_node: Ints, time: str) -> Samples:
    parent = as_ints(tree.nodes["parent"])
    is_recorded = time == "host" or not device_tasks(side.profile).is_empty()
    steps = []
    for step, active in _by_step(side, tree):
        nodes = as_ints(active["node"])
        ns = np.zeros(len(parent), np.int64)
        ns[nodes] = as_ints(active[f"{time}_ns"])
        totals = pl.Series(with_descendants(ns, parent)[nodes])
        steps.append(
            active.select("count", group=pl.Series(merged_node[nodes]), ns=totals).with_columns(
                step=pl.lit(step, pl.Int64)
            )
        )
    return side.samples(pl.concat(steps).filter(is_recorded))


def _by_step(side: Side, tree: CallTree) -> Iterator[tuple[int, pl.DataFrame]]:
    """Each step's weighed nodes, in one pass over the slices. A frame may span many steps."""
    members = tree.members.sort("start_ns")
    starts, running, done = as_ints(members["start_ns"]), members.clear(), 0
    for step, start_ns, dur_ns in side.steps.iter_rows():
        begun = max(int(starts.searchsorted(start_ns + dur_ns)), done)
        running = pl.concat([running, members[done:begun]]).filter(
            pl.col("start_ns") + pl.col("dur_ns").clip(1) > start_ns
        )
        done = begun
        yield step, weigh(CallTree(tree.nodes, running), Scope(start_ns, start_ns + dur_ns))
