"""The one immutable model that every graph format is read into."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import polars as pl

from npulens.errors import InputError
from npulens.graphs.constants import Element, Excerpt, element_text
from npulens.graphs.sizes import Shape, Size, shape_text

ORIGINAL_NAMES = "_datadump_original_op_names"
CONSTANT_TYPES = frozenset({"Const", "Constant", "FileConstant"})
# These launch no kernel.
PASSIVE_TYPES = CONSTANT_TYPES | {
    *("Data", "RefData", "Placeholder", "_Arg", "Variable", "VariableV2"),
    *("NetOutput", "_Retval", "PlaceHolder", "End"),
}


class Port(NamedTuple):
    """An output of a node in the same subgraph."""

    node: str
    output: int = 0


class Tensor(NamedTuple):
    """What is known about the data at a port. `shape` is None if even the rank is unknown."""

    shape: Shape | None = None
    dtype: str | None = None
    layout: str | None = None
    # In elements. Only an auto-fused kernel records them.
    strides: tuple[Size, ...] | None = None
    # The contents of a short constant, in row-major order. A long one has an `excerpt` instead.
    values: tuple[Element, ...] | None = None
    is_reference: bool = False
    excerpt: Excerpt | None = None

    @property
    def description(self) -> str:
        """All but the contents."""
        shape = "?" if self.shape is None else shape_text(self.shape)
        strides = f"strides {shape_text(self.strides)}" if self.strides else None
        return " ".join(filter(None, (shape, self.dtype, self.layout, strides)))

    def __str__(self) -> str:
        values = ", ".join(element_text(value, self.dtype) for value in self.values or ())
        return f"{self.description} = [{values}]" if values else self.description


UNKNOWN_TENSOR = Tensor()


class Node(NamedTuple):
    """`inputs` has one entry per port: its producer, or None if no node feeds it."""

    name: str
    op_type: str
    inputs: tuple[Port | None, ...] = ()
    control_inputs: tuple[str, ...] = ()
    input_tensors: tuple[Tensor, ...] = ()
    output_tensors: tuple[Tensor, ...] = ()
    engine: str | None = None
    kernel_lib: str | None = None
    attrs: Mapping[str, Any] = MappingProxyType({})
    subgraphs: tuple[str, ...] = ()
    # What the file calls each port, or "": the tensor's name in ONNX, the op's parameter in GE.
    input_names: tuple[str, ...] = ()
    output_names: tuple[str, ...] = ()
    # What feeds each input that no node does, such as "weight" or "graph input", or "".
    input_origins: tuple[str, ...] = ()
    device: str | None = None

    def input_tensor(self, port: int) -> Tensor:
        return self.input_tensors[port] if 0 <= port < len(self.input_tensors) else UNKNOWN_TENSOR

    def output_tensor(self, port: int) -> Tensor:
        return self.output_tensors[port] if port < len(self.output_tensors) else UNKNOWN_TENSOR

    def producers(self) -> list[str]:
        """The nodes that must run first, through data or control edges."""
        return [port.node for port in self.inputs if port] + list(self.control_inputs)


@dataclass(frozen=True)
class Subgraph:
    """Nodes in file order. Names are unique within it, and no edge leaves it."""

    name: str
    nodes: tuple[Node, ...] = field(repr=False)

    @cached_property
    def by_name(self) -> Mapping[str, Node]:
        return MappingProxyType({node.name: node for node in self.nodes})


@dataclass(frozen=True, repr=False)
class Graph:
    """A compute graph. Make one with `load_graph` or `GraphBuilder`.

    `subgraphs` starts with the root. `docs/graphs.md` describes the frames.
    """

    subgraphs: tuple[Subgraph, ...]
    format: str
    warnings: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.subgraphs[0].name

    def walk(self) -> Iterator[tuple[str, Node]]:
        """Each node with the name of its subgraph, in the order of `nodes`."""
        return ((subgraph.name, node) for subgraph in self.subgraphs for node in subgraph.nodes)

    def node(self, name: str, *, subgraph: str | None = None) -> Node:
        """A node with its ports and attributes, from the first subgraph that has the name."""
        for candidate in self.subgraphs:
            if subgraph in (None, candidate.name) and name in candidate.by_name:
                return candidate.by_name[name]
        raise InputError(f"The graph has no node named {name!r}. Its `nodes` frame lists them.")

    @cached_property
    def nodes(self) -> pl.DataFrame:
        rows = []
        for subgraph, node in self.walk():
            output = node.output_tensor(0)
            shape = None if output.shape is None else shape_text(output.shape)
            placement = (node.engine, node.kernel_lib)
            rows.append((subgraph, node.name, node.op_type, *placement, shape, output.dtype))
        columns = ("subgraph", "name", "op_type", "engine", "kernel_lib", "shape", "dtype")
        frame = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
        return frame.select(pl.int_range(pl.len(), dtype=pl.Int32).alias("id"), pl.all())

    @cached_property
    def edges(self) -> pl.DataFrame:
        ids = {(subgraph, node.name): index for index, (subgraph, node) in enumerate(self.walk())}
        rows: list[tuple[int, int | None, int, int | None]] = []
        for target, (subgraph, node) in enumerate(self.walk()):
            rows += [
                (ids[subgraph, port.node], port.output, target, index)
                for index, port in enumerate(node.inputs)
                if port
            ]
            rows += [(ids[subgraph, name], None, target, None) for name in node.control_inputs]
        columns = ("source", "source_port", "target", "target_port")
        frame = pl.DataFrame(rows, dict.fromkeys(columns, pl.Int32), orient="row")
        return frame.with_columns(
            control=pl.col("source_port").is_null(),
            subgraph=self.nodes["subgraph"].gather(frame["target"]),
            source_name=self.nodes["name"].gather(frame["source"]),
            target_name=self.nodes["name"].gather(frame["target"]),
        )

    def __repr__(self) -> str:
        nested = len(self.subgraphs) - 1
        return (
            f"Graph {self.name!r} ({self.format}): {self.nodes.height:,} nodes, "
            f"{self.edges.height:,} edges{f', {nested:,} subgraphs' if nested else ''}"
            + "".join(f"\n  Warning: {warning}" for warning in self.warnings)
        )


def port_text(texts: tuple[str, ...], port: int) -> str:
    """A port's entry in a node's names or origins, which many formats do not record."""
    return texts[port] if port < len(texts) else ""


def with_attrs(node: Node, **attrs: object) -> Node:
    return node._replace(attrs=MappingProxyType({**node.attrs, **attrs}))


def claim_name(wanted: str, taken: set[str]) -> str:
    """`wanted`, numbered if need be, which is then taken too."""
    name, number = wanted, len(taken)
    while name in taken:
        name, number = f"{wanted}#{number}", number + 1
    taken.add(name)
    return name
