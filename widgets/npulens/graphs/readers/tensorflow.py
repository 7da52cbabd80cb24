"""TensorFlow's GraphDef, as text or binary, and TorchAir's `.pbtxt`, which borrows its form."""

from collections.abc import Callable
from itertools import zip_longest
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npulens.errors import InputError
from npulens.graphs.constants import contents, unpacked
from npulens.graphs.dtypes import TF_DTYPES, dtype_name
from npulens.graphs.model import Graph, Node, Tensor
from npulens.graphs.readers.assemble import assemble, split_inputs, with_contents
from npulens.graphs.readers.ge import ge_node, read_attr, read_tensor, without_blank_shapes
from npulens.graphs.readers.textproto import SCALARS, Message, parse, readable
from npulens.graphs.readers.tf_outputs import output_dtypes
from npulens.graphs.readers.tf_schema import decode_graph_def
from npulens.graphs.readers.tf_shapes import with_inferred_shapes
from npulens.graphs.sizes import Shape, as_shape, element_count, is_known

_REFERENCE_OFFSET = 100
# The fields that list a constant's elements: how each is read, and numpy's type for it.
_ELEMENT_FIELDS: dict[str, tuple[Callable[[Any], object], str]] = {
    **dict.fromkeys(("int_val", "int64_val"), (int, "i8")),
    **dict.fromkeys(("uint32_val", "uint64_val"), (int, "u8")),
    **dict.fromkeys(("float_val", "scomplex_val"), (float, "<f4")),
    **dict.fromkeys(("double_val", "dcomplex_val"), (float, "<f8")),
    "half_val": (int, "<u2"),
    "bool_val": (SCALARS["b"], "?"),
    "string_val": (readable, "O"),
}
# These hold the bits of a half-precision number, or the two parts of a complex one.
_ENCODED_FIELDS = ("half_val", "scomplex_val", "dcomplex_val")


def read_tf_text(data: bytes) -> Graph:
    return _assemble(parse(data, {"node": _read_node}), "tf_pbtxt")


def read_tf_binary(data: bytes) -> Graph:
    graph = decode_graph_def(data)
    graph["node"] = list(map(_read_node, graph.get("node", ())))
    return _assemble(graph, "tf_pb")


def read_torchair_pbtxt(data: bytes) -> Graph:
    return _assemble(parse(data, {"node": _read_torchair_node}), "torchair")


def _assemble(graph: Message, file_format: str) -> Graph:
    functions = len(graph.child("library").get("function", ()))
    unread = [f"The bodies of {functions:,} library functions are not read."] if functions else []
    nodes = graph.each("node", Node)
    if file_format != "torchair":
        version = str(graph.child("versions").one("producer", 0))
        nodes = with_inferred_shapes(nodes, int(version) if version.isdecimal() else 0)
    return assemble([("", nodes)], file_format, unread)


def _read_node(node: Message) -> Node:
    op_type = node.text("op")
    attrs = {name: _read_attr(value) for name, value in node.entries("attr").items()}
    shapes = attrs.get("_output_shapes")
    if shapes and not (type(shapes) is tuple and all(isinstance(s, Tensor) for s in shapes)):
        raise InputError(f"node {node.text('name')!r}: its _output_shapes is no list of shapes")
    dtypes = output_dtypes(op_type, attrs)
    if op_type == "Const" and isinstance(attrs.get("value"), Tensor):
        dtypes = [attrs["value"].dtype]
    outputs = zip_longest((tensor.shape for tensor in shapes or ()), dtypes)
    return Node(
        node.text("name"),
        op_type,
        *split_inputs(node.texts("input")),
        output_tensors=tuple(Tensor(shape, dtype) for shape, dtype in outputs),
        attrs=MappingProxyType(attrs),
        device=node.text("device") or None,
    )


def _dtype(value: str | int) -> str | None:
    return TF_DTYPES.get(value % _REFERENCE_OFFSET) if isinstance(value, int) else dtype_name(value)


def _shape(shape: Message) -> Shape | None:
    if SCALARS["b"](shape.one("unknown_rank")):
        return None
    return as_shape(int(dim.one("size", 0)) for dim in shape.get("dim", ()))


def _constant(tensor: Message) -> Tensor:
    shape, dtype = _shape(tensor.child("tensor_shape")), _dtype(tensor.one("dtype", ""))
    if data := tensor.one("tensor_content"):
        return with_contents(Tensor(shape, dtype), data)
    if not is_known(shape):
        return Tensor(shape, dtype)
    values, excerpt = contents(_listed_elements(tensor, dtype), element_count(shape))
    return Tensor(shape, dtype, values=values, excerpt=excerpt)


def _listed_elements(tensor: Message, dtype: str | None) -> NDArray[Any] | None:
    """The last one stands for all that follow it. A constant that lists none is all zeros."""
    for field, (read, numpy_type) in _ELEMENT_FIELDS.items():
        if tensor.get(field):
            listed = np.array(list(map(read, tensor[field])), numpy_type)
            return unpacked(listed.tobytes(), dtype) if field in _ENCODED_FIELDS else listed
    if not tensor.keys() <= {"dtype", "tensor_shape"}:
        return None
    return np.array([""], "O") if dtype == "STRING" else unpacked(bytes(16), dtype)


_VALUE_READERS: dict[str, Callable[[Any], object]] = {
    **SCALARS,
    "type": _dtype,
    "shape": lambda shape: Tensor(_shape(shape)),
    "tensor": _constant,
    "func": lambda function: function.text("name"),
}


def _read_attr(attr: Message) -> Any:
    fields = attr.one("list", attr)
    values = [read(item) for key, read in _VALUE_READERS.items() for item in fields.get(key, ())]
    return tuple(values) if "list" in attr else next(iter(values), None)


def _read_torchair_node(node: Message) -> Node:
    """Each attribute is a string that holds GE's own text. Port names can repeat."""
    attrs: dict[str, object] = {}
    tensors: dict[str, list[tuple[str, Tensor]]] = {"[i]": [], "[o]": []}
    for entry in node.get("attr", ()):
        key = entry.text("key")
        value = parse(entry.child("value").one("s", b""))
        if key[:3] in tensors:
            tensors[key[:3]].append((key[3:], read_tensor(value)))
        else:
            attrs[key] = read_attr(value)
    name, op_type, inputs = node.text("name"), node.text("op"), node.texts("input")
    return without_blank_shapes(ge_node(name, op_type, inputs, attrs, *tensors.values()))
