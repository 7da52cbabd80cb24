"""Answers the browser's questions about a graph."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Literal, TypeAlias

import polars as pl

from npulens.bundles import STATIC
from npulens.graphs.model import CONSTANT_TYPES, Graph, Node
from npulens.graphs.passes.result import PassResult
from npulens.graphs.timing import join_kernels
from npulens.model.profile import Profile
from npulens.views.core.questions import Answers, Arguments, Questions, Requests, TypeScript
from npulens.views.graph.details import NodeReader, other_names
from npulens.views.graph.groups import fold
from npulens.views.graph.pieces import in_pieces

Side = Literal["before", "after"]

_PAGE_NODES = 100
_MOST_KERNELS_PER_NODE = 1000
_DATA_EDGE, _CONTROL_EDGE, _CALL_EDGE = range(3)
_LISTED_FINDINGS = pl.Schema(
    dict.fromkeys(("node", "op_type", "outcome", "reason"), pl.String()) | {"device_ns": pl.Int64()}
)


GRAPH_QUESTIONS = Questions()

NodeDetails: TypeAlias = Annotated[dict[str, object], TypeScript("graph/data", "NodeDetails")]


class GraphSource:
    """`passes` pairs each title with a function, which runs when that pass is first shown."""

    def __init__(
        self,
        graph: Graph,
        profile: Profile | None,
        passes: list[tuple[str, Callable[[], PassResult]]],
    ) -> None:
        self._graph, self._profile = graph, profile
        self._titles = [title for title, _ in passes]
        self._results = [cache(run) for _, run in passes]
        self._pieces = cache(self._cut_stage)
        # Passes share the nodes that they leave alone, so each one's details travel once.
        self._pages: list[list[Node]] = []
        self._detail_of: dict[int, int] = {}
        self._reader = NodeReader()
        self._details = cache(lambda page: list(map(self._reader.details, self._pages[page])))

    def summary(self) -> dict[str, object]:
        graph, profile = self._graph, self._profile
        return {
            "name": graph.name,
            "format": graph.format,
            "warnings": graph.warnings,
            "passes": self._titles,
            "has_profile": profile is not None,
            "is_synthetic": bool(profile and profile.capture.is_synthetic),
            "matched_share": join_kernels(graph, profile).matched_share if profile else None,
            "page_nodes": _PAGE_NODES,
            "layout_code": (STATIC / "graph-layout.js").read_text(encoding="utf-8"),
            "first_piece": self.stage(None, "before", 0),
        }

    def answers(self) -> Answers:
        return GRAPH_QUESTIONS.answers(self)

    def recorded(self) -> Requests:
        return GRAPH_QUESTIONS.recorded(self)

    def _every_piece(self) -> Iterator[Arguments]:
        stages: list[tuple[int | None, Side]] = [(None, "before")]
        for step, result in enumerate(self._results):
            stages.append((step, "before"))
            if result().graph is not result().before:
                stages.append((step, "after"))
        for shown, side in stages:
            # The summary holds the very first piece.
            for piece in range(shown is None, len(self._pieces(shown, side))):
                yield {"step": shown, "side": side, "piece": piece}

    def _every_page(self) -> list[Arguments]:
        return [{"page": page} for page in range(len(self._pages))]

    def _values_for_a_page(self) -> list[Arguments]:
        for page in range(len(self._pages)):
            self._details(page)
        return [{"index": index} for index in self._reader.fitting_a_page()]

    def graph_at(self, step: int | None, side: Side) -> Graph:
        if step is None:
            return self._graph
        result = self._results[step]()
        return result.before if side == "before" else result.graph

    @GRAPH_QUESTIONS.declare(recorded=_every_piece)
    def stage(
        self, step: int | None, side: Side, piece: int
    ) -> Annotated[dict[str, object], TypeScript("graph/data", "StagePiece")]:
        """One piece of one side of a pass, or of the graph itself if `step` is None."""
        result = None if step is None else self._results[step]()
        pieces = self._pieces(step, side)
        return {
            "summary": result.summary if result else "",
            "is_changed": bool(result and result.graph is not result.before),
            "pieces": len(pieces),
            **pieces[piece],
        }

    @GRAPH_QUESTIONS.declare(recorded=_every_page)
    def node_details(self, page: int) -> list[NodeDetails]:
        return self._details(page)

    @GRAPH_QUESTIONS.declare(recorded=_values_for_a_page)
    def whole_value(self, index: int) -> str:
        return self._reader.whole(index)

    def _cut_stage(self, step: int | None, side: Side) -> list[dict[str, pl.DataFrame]]:
        graph = self.graph_at(step, side)
        if step is None:
            scene = self._scene(graph, self._timed(graph))
            return in_pieces(scene | {"findings": _LISTED_FINDINGS.to_frame()})
        result = self._results[step]()
        # A node whose axes are ambiguous has a finding for each candidate.
        findings = result.findings.group_by("subgraph", "node", "outcome", maintain_order=True).agg(
            pl.col("op_type", "members", "device_ns").first(), pl.col("reason").str.join("\n")
        )
        marked = (
            findings.select(
                "subgraph", finding=pl.int_range(pl.len(), dtype=pl.Int32), name="members"
            )
            .explode("name", empty_as_null=False)
            .unique(["subgraph", "name"], keep="first", maintain_order=True)
        )
        nodes = self._timed(result.before).join(
            marked, on=("subgraph", "name"), how="left", maintain_order="left"
        )
        clusters = findings.filter(pl.col("outcome") == "cluster").select("subgraph", "members")
        if side == "after":
            nodes = _carried_over(nodes, result)
        scene = self._scene(graph, nodes, clusters if side == "before" else None)
        return in_pieces(scene | {"findings": findings.select(_LISTED_FINDINGS.names())})

    def _timed(self, graph: Graph) -> pl.DataFrame:
        if self._profile:
            return join_kernels(graph, self._profile).nodes
        return graph.nodes.with_columns(
            kernels=pl.lit(None, pl.Int64),
            device_ns=pl.lit(None, pl.Int64),
            slices=pl.lit(None, pl.List(pl.Int64)),
        )

    def _detail_ids(self, graph: Graph) -> list[int]:
        fresh = [node for _, node in graph.walk() if id(node) not in self._detail_of]
        # They start a page of their own, because the browser keeps the pages that it has.
        self._detail_of |= {
            id(node): len(self._pages) * _PAGE_NODES + i for i, node in enumerate(fresh)
        }
        self._pages += [fresh[i : i + _PAGE_NODES] for i in range(0, len(fresh), _PAGE_NODES)]
        return [self._detail_of[id(node)] for _, node in graph.walk()]

    def _scene(
        self, graph: Graph, nodes: pl.DataFrame, clusters: pl.DataFrame | None = None
    ) -> dict[str, pl.DataFrame]:
        tree = fold(graph, () if clusters is None else clusters.iter_rows())
        first = nodes["slices"].list.first()
        spans = (
            self._profile.slices
            if self._profile
            else pl.DataFrame({"start_ns": [0], "dur_ns": [0]})
        )
        notes = pl.Series([_note(node) for _, node in graph.walk()], dtype=pl.String)
        others = ["\n".join(other_names(node)) for _, node in graph.walk()]
        return {
            "nodes": nodes.select(
                "name",
                "op_type",
                "engine",
                "kernels",
                "device_ns",
                pl.col("slices").list.head(_MOST_KERNELS_PER_NODE).cast(pl.List(pl.Int32)),
                note=pl.concat_str("shape", pl.lit(notes), separator=" ", ignore_nulls=True),
                other_names=pl.Series(others, dtype=pl.String),
                is_constant=pl.col("op_type").is_in(CONSTANT_TYPES),
                detail=pl.Series(self._detail_ids(graph), dtype=pl.Int32),
                finding="finding" if "finding" in nodes.columns else pl.lit(None, pl.Int32),
                first_start_ns=spans["start_ns"].gather(first),
                first_dur_ns=spans["dur_ns"].gather(first),
            ),
            "groups": pl.DataFrame(
                [(group.kind, group.label) for group in tree.groups],
                dict.fromkeys(("kind", "label"), pl.String),
                orient="row",
            ),
            "items": pl.DataFrame({"parent": tree.parents}, {"parent": pl.Int32}),
            "edges": _edges(graph),
        }


def _carried_over(before: pl.DataFrame, result: PassResult) -> pl.DataFrame:
    """The new graph's nodes, with the findings and times of those that they replace."""
    time = pl.col("device_ns")
    # A node that became several has no time that any one of them could claim.
    is_sole_heir = pl.len().over("subgraph", "old") == 1
    inherited = (
        result.mapping.join(
            before,
            left_on=("subgraph", "old"),
            right_on=("subgraph", "name"),
            maintain_order="left",
        )
        .with_columns(pl.when(is_sole_heir).then(pl.col("kernels", "device_ns", "slices")))
        .group_by("subgraph", name="new")
        .agg(
            pl.col("finding").min(),
            pl.when(time.count() > 0).then(pl.col("kernels", "device_ns").sum()),
            pl.col("slices").explode(empty_as_null=False, keep_nulls=False),
        )
    )
    return result.graph.nodes.join(
        inherited, on=("subgraph", "name"), how="left", maintain_order="left"
    )


def _edges(graph: Graph) -> pl.DataFrame:
    """With an edge from each node that calls a subgraph to that subgraph's first working node."""
    entries: dict[str, int] = {}
    for index, (subgraph, node) in enumerate(graph.walk()):
        if node.op_type not in CONSTANT_TYPES:
            entries.setdefault(subgraph, index)
    calls = [
        (index, entries[name], _CALL_EDGE)
        for index, (_, node) in enumerate(graph.walk())
        for name in node.subgraphs
        if name in entries
    ]
    kind = pl.when("control").then(_CONTROL_EDGE).otherwise(_DATA_EDGE).cast(pl.Int32)
    edges = graph.edges.select("source", "target", kind=kind)
    return pl.concat([edges, pl.DataFrame(calls, edges.schema, orient="row")])


def _note(node: Node) -> str | None:
    if "merged_block" in node.attrs:
        return f"from {node.attrs['merged_block']}"
    is_access = node.op_type in ("Load", "Store") and "offset" in node.attrs
    return f"at offset {node.attrs['offset']}" if is_access else None
