"""Two runs' call trees as one, with the change at each node."""

import numpy as np
import polars as pl

from npulens.analysis.flame import CallTree, Over, call_tree
from npulens.analysis.trees import ROOT, merge_paths, with_descendants
from npulens.comparison.changes import Samples, changes
from npulens.comparison.side import Side, host_drift, without_places
from npulens.errors import InputError
from npulens.model.device_tasks import device_tasks
from npulens.model.tables import Ints, as_ints, expand_ranges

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
        _samples(before, first, node[:offset], time),
        _samples(after, second, node[offset:], time),
        drift=host_drift(before, after) if time == "host" else None,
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
    """All steps at once, as one tree that has a copy of each node for each step that it ran in."""
    steps = side.steps.sort("start_ns")
    copies = _with_ancestors(_per_step(tree.members, steps), tree.nodes)
    key = as_ints(copies["node"]) * steps.height + as_ints(copies["place"])
    above = as_ints(copies["parent"]) * steps.height + as_ints(copies["place"])
    parent = np.where(above < 0, ROOT, key.searchsorted(above))
    own_ns = as_ints(copies[f"{time}_ns"]).copy()
    if time == "host":
        np.subtract.at(own_ns, parent[parent != ROOT], own_ns[parent != ROOT])
    rows = copies.select(
        "count",
        group=pl.Series(merged_node).gather(copies["node"]),
        ns=pl.Series(with_descendants(own_ns.clip(min=0), parent)),
        step=steps["step"].gather(copies["place"]),
    )
    is_recorded = time == "host" or not device_tasks(side.profile).is_empty()
    return side.samples(rows.filter(pl.col("count") > 0, is_recorded))


def _per_step(members: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """count, host_ns and device_ns by node and `place` among the steps. A frame may span many."""
    starts = as_ints(steps["start_ns"])
    ends = starts + as_ints(steps["dur_ns"])
    start = as_ints(members["start_ns"])
    end = start + as_ints(members["dur_ns"])
    # A member of no length belongs to the step that it is in.
    stop = starts.searchsorted(np.maximum(end, start + 1))
    first = np.maximum.accumulate(ends).searchsorted(start, "right")
    row, place = expand_ranges(np.minimum(first, stop), stop)
    pairs = pl.DataFrame(
        {
            "node": as_ints(members["node"])[row],
            "place": place,
            "host_ns": np.minimum(end[row], ends[place]) - np.maximum(start[row], starts[place]),
            "device_ns": as_ints(members["device_ns"])[row] * (start[row] >= starts[place]),
        }
    )
    return (
        pairs.filter(start[row] < ends[place])
        .group_by("node", "place")
        .agg(pl.col("host_ns", "device_ns").sum(), count=pl.len())
    )


def _with_ancestors(rows: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
    """Sorted, and with each `parent`. One that ended just as the step began gets an empty row."""
    keys = ["node", "place"]
    while True:
        rows = rows.with_columns(nodes["parent"].gather(rows["node"]))
        parents = rows.filter(pl.col("parent") != ROOT).select("place", node="parent").unique()
        missing = parents.join(rows, on=keys, how="anti")
        if missing.is_empty():
            return rows.sort(keys)
        rows = pl.concat([rows, missing], how="diagonal").fill_null(0)
