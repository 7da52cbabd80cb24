"""TensorFlow's GraphDef, as text or binary, and TorchAir's `.pbtxt`, which borrows its form."""

from collections.abc import Callable
from types import MappingProxyType
from typing import Any

from npulens.errors import InputError
from npulens.graphs.dtypes import TF_DTYPES, dtype_name
from npulens.graphs.model import Graph, Node, Tensor
from npulens.graphs.readers.assemble import MOST_VALUES, assemble, integer_values, split_inputs
from npulens.graphs.readers.ge import ge_node, read_attr, read_tensor, without_blank_shapes
from npulens.graphs.readers.textproto import SCALARS, Message, parse
from npulens.graphs.readers.tf_schema import decode_graph_def
from npulens.graphs.sizes import Shape, as_shape

_REFERENCE_OFFSET = 100
# In order of trust. `T` is the type of the inputs, which most ops keep.
_DTYPE_ATTRS = ("DstT", "out_type", "output_type", "dtype", "Tout", "T")
_BOOLEAN_TYPES = {"Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual", "All", "Any"}
_INDEX_TYPES = {"ArgMax": "INT64", "ArgMin": "INT64", "Shape": "INT32", "Size": "INT32"}
_SHAPED_BY_ATTR = {"Placeholder", "PlaceholderWithDefault", "Variable", "VariableV2"}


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
    return assemble([("", graph.each("node", Node))], file_format, unread)


def _read_node(node: Message) -> Node:
    op_type = node.text("op")
    attrs = {name: _read_attr(value) for name, value in node.entries("attr").items()}
    shapes = attrs.get("_output_shapes")
    if shapes and not (type(shapes) is tuple and all(isinstance(s, Tensor) for s in shapes)):
        raise InputError(f"node {node.text('name')!r}: its _output_shapes is no list of shapes")
    if not shapes and isinstance(attrs.get("value"), Tensor):
        shapes = [attrs["value"]]
    if not shapes and op_type in _SHAPED_BY_ATTR and isinstance(attrs.get("shape"), Tensor):
        # Old writers give an unknown shape no dims, just as they do a scalar.
        shapes = [Tensor(attrs["shape"].shape or None)]
    first, *others = shapes or [Tensor()]
    outputs = (Tensor(first.shape, _output_dtype(op_type, attrs)), *others)
    inputs, controls = split_inputs(node.texts("input"))
    return Node(
        node.text("name"), op_type, inputs, controls, (), outputs, attrs=MappingProxyType(attrs)
    )


def _output_dtype(op_type: str, attrs: dict[str, Any]) -> str | None:
    if op_type in _BOOLEAN_TYPES:
        return "BOOL"
    known = attrs | {"T": _INDEX_TYPES[op_type]} if op_type in _INDEX_TYPES else attrs
    return next((known[name] for name in _DTYPE_ATTRS if isinstance(known.get(name), str)), None)


def _dtype(value: str | int) -> str | None:
    return TF_DTYPES.get(value % _REFERENCE_OFFSET) if isinstance(value, int) else dtype_name(value)


def _shape(shape: Message) -> Shape | None:
    if SCALARS["b"](shape.one("unknown_rank")):
        return None
    return as_shape(int(dim.one("size", 0)) for dim in shape.get("dim", ()))


def _constant(tensor: Message) -> Tensor:
    shape, dtype = _shape(tensor.child("tensor_shape")), _dtype(tensor.one("dtype", ""))
    values = integer_values(tensor.one("tensor_content", b""), dtype)
    listed = tensor.integers("int_val") + tensor.integers("int64_val")
    if listed and shape is not None and len(shape) <= 1:
        # The last value stands for all that follow it.
        count = (shape[0] or 0) if shape else 1
        values = listed + listed[-1:] * (count - len(listed)) if count <= MOST_VALUES else None
    return Tensor(shape, dtype, values=values)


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
    tensors: dict[str, list[Tensor]] = {"[i]": [], "[o]": []}
    for entry in node.get("attr", ()):
        key = entry.text("key")
        value = parse(entry.child("value").one("s", b""))
        if key[:3] in tensors:
            tensors[key[:3]].append(read_tensor(value))
        else:
            attrs[key] = read_attr(value)
    name, op_type, inputs = node.text("name"), node.text("op"), node.texts("input")
    return without_blank_shapes(ge_node(name, op_type, inputs, attrs, *tensors.values()))
