"""What every pass returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import polars as pl

from npulens.graphs.model import Graph, Node
from npulens.graphs.timing import KernelJoin

# The nodes that take the place of each node that changed, by subgraph and old name.
Moves: TypeAlias = dict[tuple[str, str], list[str]]


class Finding(NamedTuple):
    subgraph: str
    node: str
    op_type: str
    outcome: str
    reason: str
    # The nodes that it is about, as the graph before the pass names them.
    members: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class PassResult:
    """The graph `before` a pass and the new `graph`, with what happened and why.

    `mapping` has a row for each old node and each new node that takes its place, or null if none
    does. `findings` has the most measured time first. `docs/graph-passes.md` describes both.
    """

    title: str
    summary: str
    before: Graph
    graph: Graph
    mapping: pl.DataFrame
    findings: pl.DataFrame

    def __repr__(self) -> str:
        return f"{self.title}: {self.summary}"


def named(node: Node) -> str:
    """How a reason names a node."""
    return f"'{node.name}' ({node.op_type})"


def mapping_frame(before: Graph, moves: Moves) -> pl.DataFrame:
    rows = [
        (subgraph, node.name, new)
        for subgraph, node in before.walk()
        for new in moves.get((subgraph, node.name), (node.name,)) or (None,)
    ]
    return pl.DataFrame(rows, dict.fromkeys(("subgraph", "old", "new"), pl.String), orient="row")


def findings_frame(
    findings: Sequence[Finding],
    join: KernelJoin | None,
    figures: Mapping[str, pl.Series] | None = None,
) -> pl.DataFrame:
    """The findings with a pass's own `figures`, and with their members' measured time."""
    frame = pl.DataFrame(
        {name: [getattr(finding, name) for finding in findings] for name in Finding._fields[:-1]},
        dict.fromkeys(Finding._fields[:-1], pl.String),
    ).with_row_index()
    # Polars builds a column of lists from flat rows many times faster than from Python lists.
    members = pl.DataFrame(
        [
            (row, found.subgraph, name)
            for row, found in enumerate(findings)
            for name in found.members
        ],
        {"index": pl.get_index_type(), "subgraph": pl.String, "name": pl.String},
        orient="row",
    )
    if join is None:
        members = members.with_columns(device_ns=pl.lit(None, pl.Int64))
    else:
        members = members.join(
            join.nodes, on=("subgraph", "name"), how="left", maintain_order="left"
        )
    time = pl.col("device_ns")
    totals = members.group_by("index").agg(
        members="name", device_ns=pl.when(time.count() > 0).then(time.sum())
    )
    return (
        frame.with_columns(**(figures or {}))
        .join(totals, on="index", how="left")
        .sort(-time, "index", nulls_last=True)
        .drop("index")
    )


def tally(findings: pl.DataFrame) -> str:
    """How many findings have each outcome."""
    counts = findings["outcome"].value_counts().sort("outcome").iter_rows()
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts)
