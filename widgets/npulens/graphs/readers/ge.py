"""GE's own text dumps: `ge_proto_*.txt`, and TorchAir's `.txt`, which is a bare GraphDef."""

import re
from collections.abc import Iterable, Sequence
from types import MappingProxyType
from typing import Any

from npulens.graphs.dtypes import dtype_name
from npulens.graphs.engines import engine_and_lib
from npulens.graphs.model import Graph, Node, Tensor
from npulens.graphs.readers.assemble import assemble, integer_values, split_inputs
from npulens.graphs.readers.textproto import SCALARS, Message, parse
from npulens.graphs.sizes import Shape, as_shape

_UNKNOWN_RANK = -2


def read_ge_proto(data: bytes) -> Graph:
    model = parse(data, {"op": _read_op})
    graphs = model.each("graph", Message) or [model]
    parts = [(graph.text("name"), graph.each("op", Node)) for graph in graphs]
    if "graph" in model:
        return assemble(parts, "ge_proto")
    return assemble(
        [(name, list(map(without_blank_shapes, ops))) for name, ops in parts], "torchair"
    )


def _read_op(op: Message) -> Node:
    return ge_node(
        op.text("name"),
        op.text("type"),
        op.texts("input"),
        {name: read_attr(value) for name, value in op.entries("attr").items()},
        [read_tensor(desc) for desc in op.get("input_desc", ())],
        [read_tensor(desc) for desc in op.get("output_desc", ())],
    )._replace(subgraphs=op.texts("subgraph_name"))


def ge_node(
    name: str,
    op_type: str,
    inputs: Iterable[str],
    attrs: dict[str, Any],
    input_tensors: Sequence[Tensor],
    output_tensors: Sequence[Tensor],
) -> Node:
    lib = attrs.get("_ge_attr_op_kernel_lib_name") or attrs.get("_lxfusion_op_kernel_lib_name")
    return Node(
        name,
        op_type,
        *split_inputs(inputs),
        tuple(input_tensors),
        tuple(output_tensors),
        *engine_and_lib(attrs.get("_lxfusion_engine_name"), lib),
        MappingProxyType(attrs),
    )


def without_blank_shapes(node: Node) -> Node:
    """TorchAir dumps precede shape inference, so there no dims means unknown and not scalar."""

    def unknown_if_blank(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(tensor._replace(shape=tensor.shape or None) for tensor in tensors)

    if node.op_type == "Data":
        return node
    return node._replace(
        input_tensors=unknown_if_blank(node.input_tensors),
        output_tensors=unknown_if_blank(node.output_tensors),
    )


def ge_shape(dims: Sequence[int]) -> Shape | None:
    return None if _UNKNOWN_RANK in dims else as_shape(dims)


def read_tensor(desc: Message) -> Tensor:
    attrs = desc.entries("attr")
    tensor = Tensor(
        ge_shape(desc.child("shape").integers("dim")),
        dtype_name(desc.one("dtype", "")),
        desc.text("layout") or None,
        is_reference="ref_port_index" in attrs,
    )
    # TorchAir notes the traced tensor here: Tensor(dtype=torch.float32, shape=torch.Size([s0, 2])
    traced = re.search(
        r"dtype=([\w.]+), shape=[\w.]*\(?\[(.*?)\]", attrs.get("_meta", Message()).text("s")
    )
    if traced:
        sizes = filter(str.strip, re.split(r",(?![^(]*\))", traced[2]))
        return tensor._replace(shape=as_shape(sizes), dtype=dtype_name(traced[1]))
    return tensor


def read_attr(attr: Message) -> object:
    """The value of an AttrDef. Lists become tuples, and kinds that nothing here uses None."""
    for kind, values in attr.items():
        value = values[-1]
        if kind in SCALARS:
            return SCALARS[kind](value)
        if kind == "dt":
            return int(value)
        if kind == "list":
            return tuple(read(item) for key, read in SCALARS.items() for item in value.get(key, ()))
        if kind == "list_list_int":
            return tuple(row.integers("list_i") for row in value.get("list_list_i", ()))
        if kind == "td":
            return read_tensor(value)
        if kind == "t":
            tensor = read_tensor(value.child("desc"))
            return tensor._replace(values=integer_values(value.one("data", b""), tensor.dtype))
    return None
