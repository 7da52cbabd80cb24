"""Carries shapes through a TensorFlow graph, which records them only on request."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest

from npulens.graphs.constants import MOST_VALUES
from npulens.graphs.model import Node, Port, Tensor
from npulens.graphs.order import topological
from npulens.graphs.readers.assemble import MOST_PORTS
from npulens.graphs.readers.tf_shape_rules import RULES, Operand, Operands
from npulens.graphs.sizes import Shape, as_shape

_INDEX_DTYPES = ("INT32", "INT64")
_DECLARING_TYPES = {"Placeholder", "PlaceholderV2", "PlaceholderWithDefault"} | {
    *("Variable", "VariableV2", "TemporaryVariable", "EnsureShape")
}
_VARIABLE_READERS = ("ReadVariableOp", "ResourceGather")
_PART_COUNTS = ("num", "num_split")
# Before this GraphDef version, a Placeholder of unknown shape was written like a scalar.
_SCALAR_PLACEHOLDER_VERSION = 22


def with_inferred_shapes(nodes: Sequence[Node], version: int) -> list[Node]:
    """What the file records wins. Short integer results, such as axes, get their values."""
    known: dict[Port, Operand] = {}
    # The shape of the variable behind each resource handle.
    variables: dict[Port, Shape | None] = {}
    completed: dict[int, Node] = {}
    for node in topological(nodes):
        inputs = [known.get(port, Operand()) if port else Operand() for port in node.inputs]
        first = node.inputs[0] if node.inputs else None
        if node.op_type == "VarHandleOp":
            variables[Port(node.name)] = _declared(node.attrs.get("shape"))
        elif first in variables and node.op_type in ("Identity", "Enter"):
            variables[Port(node.name)] = variables[first]
        elif first and node.op_type in _VARIABLE_READERS:
            inputs[0] = Operand(variables.get(first))
        outputs = []
        inferred = _inferred(node, inputs, version)[: len(node.output_tensors)]
        for index, (tensor, found) in enumerate(zip_longest(node.output_tensors, inferred)):
            shape, values = found or Operand()
            shape = _merged(tensor.shape, shape)
            is_index = tensor.dtype in _INDEX_DTYPES and values is not None
            values = (
                tuple(values)
                if is_index and len(values[: MOST_VALUES + 1]) <= MOST_VALUES
                else None
            )
            known.setdefault(Port(node.name, index), Operand(shape, values))
            is_computed = values is not None and None not in values and node.op_type != "Const"
            outputs.append(Tensor(shape, tensor.dtype, values=values if is_computed else None))
        completed[id(node)] = node._replace(output_tensors=tuple(outputs))
    return [completed[id(node)] for node in nodes]


def _inferred(node: Node, inputs: Operands, version: int) -> Operands:
    op_type, attrs = node.op_type, node.attrs
    if op_type == "Const" and isinstance(value := attrs.get("value"), Tensor):
        return [Operand(value.shape, value.values)]
    if op_type in _DECLARING_TYPES:
        shape = _declared(attrs.get("shape"))
        is_old = op_type == "Placeholder" and version < _SCALAR_PLACEHOLDER_VERSION
        return [Operand(shape or None if is_old or op_type == "Variable" else shape)]
    if op_type in ("IteratorGetNext", "GetNext") and type(attrs.get("output_shapes")) is tuple:
        return [Operand(_declared(shape)) for shape in attrs["output_shapes"]]
    if op_type == "ReadVariableOp":
        return inputs[:1]
    with suppress(TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
        if op_type in RULES and all(attrs.get(name, 0) <= MOST_PORTS for name in _PART_COUNTS):
            return RULES[op_type](inputs, attrs)
    return []


def _declared(attribute: object) -> Shape | None:
    return attribute.shape if isinstance(attribute, Tensor) else None


def _merged(recorded: Shape | None, inferred: Shape | None) -> Shape | None:
    if inferred is None or (recorded is not None and len(recorded) != len(inferred)):
        return recorded
    pairs = zip(recorded or inferred, inferred, strict=True)
    return as_shape(found if size is None else size for size, found in pairs)
