"""GE's own text dumps: `ge_proto_*.txt`, and TorchAir's `.txt`, which is a bare GraphDef."""

import re
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from types import MappingProxyType
from typing import Any

import numpy as np

from npulens.graphs.constants import contents
from npulens.graphs.dtypes import GE_DTYPES, TF_DTYPES, dtype_name, named_dtypes
from npulens.graphs.engines import engine_and_lib
from npulens.graphs.model import Graph, Node, Tensor
from npulens.graphs.readers.assemble import assemble, split_inputs, with_contents
from npulens.graphs.readers.textproto import SCALARS, Message, parse, readable
from npulens.graphs.sizes import Shape, as_shape, element_count, is_known

_UNKNOWN_RANK = -2
# Each string of a constant has a header: its address and its length.
_STRING_HEADER = struct.Struct("<qq")
# Attributes that hold a dtype as a plain integer. Those like `T` and `Tidx` come from TensorFlow.
_DTYPE_ATTR = re.compile(
    r"(?:\w+_)?dtypes?|(?:dst|src|out|output|data|index|element)_types?|out_idx|(?:Src|Dst)T"
    r"|T(?:idx|in|out|index|indices|params|axis|shape|perm|paddings|multiples|len|dim|labels)?"
)
# The AICPU engine writes these two in TensorFlow's numbers.
_TF_DTYPE_ATTRS = ("t_in_datatype", "t_out_datatype")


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
    inputs, outputs = op.each("input_desc", Message), op.each("output_desc", Message)
    return ge_node(
        op.text("name"),
        op.text("type"),
        op.texts("input"),
        {name: read_attr(value) for name, value in op.entries("attr").items()},
        [(desc.text("name"), read_tensor(desc)) for desc in inputs],
        [(desc.text("name"), read_tensor(desc)) for desc in outputs],
    )._replace(subgraphs=op.texts("subgraph_name"))


def ge_node(
    name: str,
    op_type: str,
    inputs: Iterable[str],
    attrs: dict[str, Any],
    input_ports: Sequence[tuple[str, Tensor]],
    output_ports: Sequence[tuple[str, Tensor]],
) -> Node:
    """Each port comes with the name in its own description, which is often empty."""
    for key, value in attrs.items():
        if names := _dtype_names(key):
            attrs[key] = named_dtypes(value, names)
    lib = attrs.get("_ge_attr_op_kernel_lib_name") or attrs.get("_lxfusion_op_kernel_lib_name")
    return Node(
        name,
        op_type,
        *split_inputs(inputs),
        tuple(tensor for _, tensor in input_ports),
        tuple(tensor for _, tensor in output_ports),
        *engine_and_lib(attrs.get("_lxfusion_engine_name"), lib),
        MappingProxyType(attrs),
        input_names=_port_names("input", input_ports, attrs),
        output_names=_port_names("output", output_ports, attrs),
    )


@lru_cache(maxsize=4096)
def _dtype_names(attribute: str) -> dict[int, str] | None:
    if attribute in _TF_DTYPE_ATTRS:
        return TF_DTYPES
    return GE_DTYPES if _DTYPE_ATTR.fullmatch(attribute) else None


def _port_names(
    side: str, ports: Sequence[tuple[str, Tensor]], attrs: dict[str, Any]
) -> tuple[str, ...]:
    """Two parallel lists give the names and their ports. Older writers call them `…_idx_…`."""
    names: dict[object, object] = {}
    for prefix in (f"_{side}_name_idx", f"_{side}_name"):
        keys, indices = attrs.get(f"{prefix}_key"), attrs.get(f"{prefix}_value")
        if type(keys) is tuple and type(indices) is tuple:
            names.update(zip(indices, keys, strict=False))
    return tuple(str(names.get(port, own)) for port, (own, _) in enumerate(ports))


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


def _read_constant(constant: Message) -> Tensor:
    return ge_constant(read_tensor(constant.child("desc")), constant.one("data", b""))


def ge_constant(tensor: Tensor, data: bytes) -> Tensor:
    if tensor.dtype != "STRING" or not is_known(tensor.shape):
        return with_contents(tensor, data)
    end = element_count(tensor.shape) * _STRING_HEADER.size
    if not 0 < end <= len(data):
        return tensor
    lengths = [length for _, length in _STRING_HEADER.iter_unpack(data[:end])]
    # The strings follow the headers. Some writers end each with a zero byte.
    gap, stray = divmod(len(data) - end - sum(lengths), len(lengths))
    if stray or gap not in (0, 1):
        return tensor
    starts = accumulate((length + gap for length in lengths), initial=end)
    strings = [readable(data[at : at + size]) for at, size in zip(starts, lengths, strict=False)]
    values, excerpt = contents(np.array(strings, dtype=object))
    return tensor._replace(values=values, excerpt=excerpt)


def _read_named_attrs(group: Message) -> Mapping[str, object]:
    entries = group.entries("attr").items()
    return MappingProxyType({name: read_attr(value) for name, value in entries})


_VALUE_READERS: dict[str, Callable[[Any], object]] = {
    **SCALARS,
    "dt": lambda number: named_dtypes(int(number), GE_DTYPES),
    "td": read_tensor,
    "t": _read_constant,
    "func": _read_named_attrs,
    "na": _read_named_attrs,
    "g": lambda graph: graph.text("name"),
    "expression": readable,
    "list_list_int": lambda rows: tuple(
        row.integers("list_i") for row in rows.get("list_list_i", ())
    ),
    "list_list_float": lambda rows: tuple(
        tuple(map(float, row.get("list_f", ()))) for row in rows.get("list_list_f", ())
    ),
    "list": lambda items: tuple(
        _VALUE_READERS[kind](item)
        for kind, values in items.items()
        if kind in _VALUE_READERS
        for item in values
    ),
}


def read_attr(attr: Message) -> object:
    """The value of an AttrDef. Lists become tuples, and kinds newer than this package None."""
    for kind, values in attr.items():
        if kind in _VALUE_READERS:
            return _VALUE_READERS[kind](values[-1])
    return None
