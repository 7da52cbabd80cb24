"""Joins a graph's nodes to a profile's kernels by name."""

from dataclasses import dataclass

import polars as pl

from npulens.errors import InputError
from npulens.graphs.model import ORIGINAL_NAMES, PASSIVE_TYPES, Graph
from npulens.profile_like import ProfileLike, as_profile


@dataclass(frozen=True, eq=False)
class KernelJoin:
    """`nodes` is `graph.nodes` with `kernels`, `device_ns`, `core` and `slices`, or nulls.

    `unmatched` holds the kernels that belong to no node.
    """

    nodes: pl.DataFrame
    unmatched: pl.DataFrame
    # Of the profile's kernel time. None if it has no kernels.
    matched_share: float | None

    def __repr__(self) -> str:
        if self.matched_share is None:
            return "The profile has no kernels to match."
        return (
            f"{self.nodes['kernels'].count():,} of {self.nodes.height:,} nodes have kernels, "
            f"with {self.matched_share:.1%} of the profile's kernel time."
        )


def join_if_profiled(graph: Graph, profile: ProfileLike | None) -> KernelJoin | None:
    """How each pass starts. It refuses what is no graph, with or without a profile."""
    _require_graph(graph)
    return None if profile is None else join_kernels(graph, profile)


def _require_graph(value: object) -> None:
    if not isinstance(value, Graph):
        raise InputError(
            f"This takes a Graph, not a {type(value).__name__}. Open one with nl.load_graph."
        )


def join_kernels(graph: Graph, profile: ProfileLike) -> KernelJoin:
    """Give each kernel to at most one node, and sum each node's time.

    A kernel goes to the node of its name, else of its name but for a leading `/`, else to the
    fused node that lists it among its original names.
    """
    _require_graph(graph)
    profile = as_profile(profile)
    bare_name = pl.col("name").str.strip_prefix("/")
    # Subgraphs may repeat a name, and then the node that can launch a kernel has the claim.
    nodes = graph.nodes.sort(pl.col("op_type").is_in(PASSIVE_TYPES), maintain_order=True)
    originals = pl.DataFrame(
        [
            (index, str(name))
            for index, (_, node) in enumerate(graph.walk())
            for name in node.attrs.get(ORIGINAL_NAMES) or ()
        ],
        {"id": pl.Int32, "name": pl.String},
        orient="row",
    )

    def owner(name: pl.Expr, claims: pl.DataFrame) -> pl.Expr:
        first = claims.select(name, "id").unique("name", keep="first", maintain_order=True)
        return name.replace_strict(first["name"], first["id"], default=None, return_dtype=pl.Int32)

    kernels = profile.kernels.with_columns(
        id=pl.coalesce(
            owner(pl.col("name"), nodes), owner(bare_name, nodes), owner(bare_name, originals)
        )
    )
    timed = (
        kernels.drop_nulls("id")
        .sort("start_ns")
        .group_by("id")
        .agg(
            kernels=pl.len().cast(pl.Int64),
            device_ns=pl.col("dur_ns").sum(),
            core=pl.col("core").cast(pl.String).first(),
            slices=pl.col("slice"),
        )
    )
    total_ns = int(kernels["dur_ns"].sum())
    return KernelJoin(
        graph.nodes.join(timed, on="id", how="left", maintain_order="left"),
        kernels.filter(pl.col("id").is_null()).drop("id"),
        int(timed["device_ns"].sum()) / total_ns if total_ns else None,
    )
