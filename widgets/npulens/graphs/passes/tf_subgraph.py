"""AICPU TF clustering of one subgraph: cut, prepare, scan, check, fuse."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from npulens.graphs.engines import LOCAL_ENGINE, TF_ENGINE
from npulens.graphs.model import ORIGINAL_NAMES, Node, Port, Subgraph
from npulens.graphs.order import topological
from npulens.graphs.passes.engine_cut import cut_by_engine
from npulens.graphs.passes.result import Finding, named
from npulens.graphs.passes.tf_fusion import closes_cycle, compiler_error, fused_node
from npulens.graphs.passes.tf_kernels import TfKernels, is_function
from npulens.graphs.passes.tf_references import (
    crossing_reference,
    cut_into_chains,
    shield_references,
)
from npulens.graphs.passes.tf_scan import BORDER_TYPES, Settings, ffts_scan, normal_scan, uses_ffts
from npulens.graphs.sizes import is_known
from npulens.model.notes import counted

_NOT_CHECKED = "The compiler does not check this. If results are wrong, look here first."


class SubgraphClustering:
    """`result` is the new subgraph, and `renamed` the new name of each node that has one."""

    def __init__(self, subgraph: Subgraph, kernels: TfKernels, settings: Settings) -> None:
        self._subgraph, self._kernels, self._settings = subgraph, kernels, settings
        self.findings: list[Finding] = []
        self.launches_saved: list[int] = []
        self.renamed: dict[str, str] = {}
        self.result = subgraph
        ordered = topological(subgraph.nodes)
        pieces = self._tf_pieces(ordered)
        if not pieces:
            return

        nodes, pieces = self._prepare(ordered, pieces)
        self._nodes = {node.name: node for node in nodes}
        self._readers: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for node in nodes:
            for port in filter(None, node.inputs):
                self._readers[port.node].append((port.output, node.name))
        self._moved: dict[Port, Port] = {}
        for piece in pieces:
            self._cluster([self._nodes[name] for name in piece])
        self._strip_slashes(pieces)
        if self.renamed or len(nodes) > len(ordered):
            rewired = [_rewired(node, self._moved, self.renamed) for node in self._nodes.values()]
            self.result = Subgraph(subgraph.name, tuple(topological(rewired)))

    def _tf_pieces(self, ordered: list[Node]) -> list[list[str]]:
        engines = [self._kernels.engine(node) for node in ordered]
        if TF_ENGINE not in engines:
            return []
        inner = [
            e for node, e in zip(ordered, engines, strict=True) if node.op_type not in BORDER_TYPES
        ]
        if len(inner) < len(ordered) and set(inner) == {TF_ENGINE}:
            # A dump of one piece, which is cut already.
            return [[node.name for node in ordered if node.op_type not in BORDER_TYPES]]
        kinds = [
            (engine, node.attrs.get("_stream_label"))
            for node, engine in zip(ordered, engines, strict=True)
        ]
        return [
            [ordered[index].name for index in piece]
            for piece in cut_by_engine(ordered, kinds)
            if engines[piece[0]] == TF_ENGINE
        ]

    def _prepare(
        self, ordered: list[Node], pieces: list[list[str]]
    ) -> tuple[list[Node], list[list[str]]]:
        """The nodes and pieces, with helpers around the references that cross a piece's border."""
        piece_of = {name: index for index, piece in enumerate(pieces) for name in piece}
        leaving = {
            port
            for node in ordered
            for port in node.inputs
            if port and port.node in piece_of and piece_of[port.node] != piece_of.get(node.name)
        }
        insides = list(map(set, pieces))
        taken = set(self._subgraph.by_name)
        nodes: list[Node] = []
        prepared: list[list[str]] = [[] for _ in pieces]
        copied_out: dict[Port, Port] = {}
        for node in ordered:
            piece = piece_of.get(node.name)
            if copied_out:
                ports = [p for p in node.inputs if p in copied_out and piece_of[p.node] != piece]
                node = _rewired(node, {port: copied_out[port] for port in ports}, {})
            if piece is None:
                nodes.append(node)
                continue
            shielded, moved = shield_references(node, insides[piece], leaving, taken)
            nodes += shielded
            prepared[piece] += [member.name for member in shielded]
            copied_out |= moved
        return nodes, prepared

    def _cluster(self, piece: list[Node]) -> None:
        is_ffts = uses_ffts(piece)
        marks = (ffts_scan if is_ffts else normal_scan)(piece, self._kernels, self._settings)
        if is_ffts:
            for node, warning in self._unsafe_edges(piece):
                self._note([node], "warning", warning)
        position = {node.name: index for index, node in enumerate(piece)}
        has_helpers = any(node.name not in self._subgraph.by_name for node in piece)
        for cluster in cut_into_chains(marks.clusters, piece) if has_helpers else marks.clusters:
            span = piece[position[cluster[0].name] : position[cluster[-1].name] + 1]
            if refusal := self._fuse(cluster, span):
                marks.isolate(cluster, refusal)
        for node, reason in marks.isolated:
            advice = self._neighbours_text(node, position) if node.name in marks.cut_off else ""
            if is_function(node):
                originals = node.attrs.get(ORIGINAL_NAMES)
                what = counted(len(originals), "op") if originals else "several ops"
                start = f"It already runs {what} in one launch. No more join it"
                self._note([node], "already fused", f"{start}, because {reason}.{advice}")
            else:
                self._note([node], "isolated", f"Not fused, because {reason}.{advice}")

    def _neighbours_text(self, node: Node, piece: Collection[str]) -> str:
        """What keeps a node apart from the working nodes before and after it."""
        before = [port.node for port in node.inputs if port]
        after = [reader for _, reader in self._readers[node.name]]
        facts = []
        for verb, names in (("It reads from", before), ("It feeds", after)):
            # Another cluster's members are gone from `_nodes` by now.
            neighbours = filter(None, map(self._subgraph.by_name.get, names))
            working = (each for each in neighbours if self._kernels.engine(each) != LOCAL_ENGINE)
            if other := next(working, None):
                facts.append(f" {verb} {named(other)}, {self._obstacle(node, other, piece)}.")
        return "".join(facts) + (
            " To save its launch, put it next to other TF kernels, or use an op or dtype that "
            "the AI Core supports."
        )

    def _obstacle(self, node: Node, other: Node, piece: Collection[str]) -> str:
        engine = self._kernels.engine(other)
        if engine != TF_ENGINE:
            return f"which runs on {engine}" if engine else "which is not a TF kernel"
        if node.attrs.get("_stream_label") != other.attrs.get("_stream_label"):
            return "which is on another stream"
        if other.name in piece:
            return "which is on the AICPU too"
        return "but another path between the two passes through a different engine or stream"

    def _fuse(self, cluster: list[Node], span: list[Node]) -> str | None:
        """Replace a cluster by one node, or say why not."""
        members = {node.name: node for node in cluster}
        outputs = [
            Port(name, index)
            for name in members
            for index in sorted({i for i, reader in self._readers[name] if reader not in members})
        ]
        if len(span) > len(cluster) and closes_cycle(members, span):
            return (
                f"{named(next(node for node in span if node.name not in members))} or another "
                "unfused node must run in the middle of the group, which would create a cycle. "
                "Move that node before or after the group"
            )
        if refusal := crossing_reference(members, outputs) or compiler_error(members, outputs):
            return refusal
        fused = fused_node(members, outputs)
        for node in cluster[1:]:
            del self._nodes[node.name]
        self._nodes[fused.name] = fused
        self.renamed |= dict.fromkeys(members, fused.name)
        self._moved |= {port: Port(fused.name, index) for index, port in enumerate(outputs)}
        helpers = sum(name not in self._subgraph.by_name for name in members)
        inserted = (
            f" {helpers} of them are added by the compiler, to copy tensors that change in place."
            if helpers
            else ""
        )
        reason = f"{counted(len(cluster), 'TF kernel')} in a row become one launch.{inserted}"
        self._note(cluster, "cluster", reason)
        return None

    def _strip_slashes(self, pieces: list[list[str]]) -> None:
        for name in (name for piece in pieces for name in piece):
            owner = self.renamed.get(name, name)
            if owner.startswith("/") and owner[1:] not in self._subgraph.by_name:
                self.renamed[name] = owner[1:]

    def _unsafe_edges(self, piece: Sequence[Node]) -> Iterator[tuple[Node, str]]:
        """The compiler has this test for FFTS, but never reaches it."""
        by_name = {node.name: node for node in piece}
        for node in piece:
            for index, port in enumerate(node.inputs):
                if port is None or port.node not in by_name:
                    continue
                producer = by_name[port.node]
                sent, received = producer.output_tensor(port.output), node.input_tensor(index)
                edge = f"Its input from {named(producer)} may be unsafe to slice into threads"
                if "PhonyConcat" in (producer.op_type, node.op_type):
                    yield node, f"{edge}: one end is a PhonyConcat. {_NOT_CHECKED}"
                elif sent.shape != received.shape or (sent.shape and not is_known(sent.shape)):
                    yield node, f"{edge}: it sends {sent} and {received} arrives. {_NOT_CHECKED}"

    def _note(self, nodes: Sequence[Node], outcome: str, reason: str) -> None:
        is_cluster = outcome == "cluster"
        op_type = "FunctionOp" if is_cluster else nodes[0].op_type
        names = [node.name for node in nodes]
        last = f" to {named(nodes[-1])}" if len(nodes) > 1 else ""
        reason = f"{named(nodes[0])}{last}: {reason}"
        self.findings.append(
            Finding(self._subgraph.name, names[0], op_type, outcome, reason, names)
        )
        self.launches_saved.append(len(nodes) - 1)


def _rewired(node: Node, moved: Mapping[Port, Port], renamed: Mapping[str, str]) -> Node:
    def follow(port: Port) -> Port:
        port = moved.get(port, port)
        name = renamed.get(port.node, port.node)
        return port if name == port.node else Port(name, port.output)

    inputs = tuple([port and follow(port) for port in node.inputs])
    if inputs == node.inputs and node.name not in renamed and not node.control_inputs:
        return node
    return node._replace(
        name=renamed.get(node.name, node.name),
        inputs=inputs,
        control_inputs=tuple(
            dict.fromkeys(renamed.get(name, name) for name in node.control_inputs)
        ),
    )
