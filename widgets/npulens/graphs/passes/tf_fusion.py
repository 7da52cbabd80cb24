"""The FunctionOp that replaces a cluster."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from npulens.graphs.dtypes import TF_DTYPES, named_dtypes
from npulens.graphs.engines import TF_ENGINE, TF_KERNEL_LIB
from npulens.graphs.model import ORIGINAL_NAMES, Node, Port, Subgraph, Tensor, port_text
from npulens.graphs.passes.result import named
from npulens.graphs.sizes import is_known

# Later numbers are TensorFlow's 8-bit floats and packed integers, which are taken to be refused.
_UINT64 = 23
_TF_DTYPE_NUMBERS = {name: number for number, name in TF_DTYPES.items() if number <= _UINT64}
_TENSORFLOW_FRAMEWORK = 3
_ABORTING_TYPES = ("IteratorGetNext", "DynamicGetNext")


def fused_node(members: Mapping[str, Node], outputs: Sequence[Port]) -> Node:
    """Named after the first member. `outputs` are the members' outputs that are used outside."""
    # A tensor that is used twice takes two ports.
    entering = [
        (node, index)
        for node in members.values()
        for index, port in enumerate(node.inputs)
        if port is None or port.node not in members
    ]
    input_tensors = tuple(node.input_tensor(index) for node, index in entering)
    output_tensors = tuple(members[name].output_tensor(index) for name, index in outputs)
    controls = (name for node in members.values() for name in node.control_inputs)
    name = next(iter(members))
    attrs = {
        ORIGINAL_NAMES: tuple(member.removeprefix("/") for member in members),
        "_datadump_origin_name": tuple(port.node.removeprefix("/") for port in outputs),
        "_datadump_origin_output_index": tuple(port.output for port in outputs),
        "_datadump_origin_data_type": tuple(t.dtype or "RESERVED" for t in output_tensors),
        "_datadump_origin_format": tuple(t.layout or "RESERVED" for t in output_tensors),
        "framework_type": _TENSORFLOW_FRAMEWORK,
        "async_flag": False,
        # The compiler stores these two as serialised TensorFlow messages.
        "func_def": Subgraph(name, tuple(_inside(node, members) for node in members.values())),
        "node_def": name,
        "t_in_datatype": _dtype_numbers(input_tensors),
        "t_out_datatype": _dtype_numbers(output_tensors),
    }
    has_strings = any(node.attrs.get("_aicpu_input_output_dtstring") for node in members.values())
    is_dynamic = not all(is_known(tensor.shape) for tensor in input_tensors + output_tensors)
    flags = {
        "_exception_abort_flag": any(node.op_type in _ABORTING_TYPES for node in members.values()),
        "_force_unknown_shape": has_strings,
        "_aicpu_unknown_shape": has_strings or is_dynamic,
    }
    return Node(
        name,
        "FunctionOp",
        tuple(node.inputs[index] for node, index in entering),
        tuple(dict.fromkeys(control for control in controls if control not in members)),
        input_tensors,
        output_tensors,
        TF_ENGINE,
        TF_KERNEL_LIB,
        MappingProxyType(attrs | {flag: True for flag, is_set in flags.items() if is_set}),
        input_names=tuple(port_text(node.input_names, index) for node, index in entering),
        output_names=tuple(port_text(members[name].output_names, i) for name, i in outputs),
        input_origins=tuple(port_text(node.input_origins, index) for node, index in entering),
    )


def compiler_error(members: Mapping[str, Node], outputs: Sequence[Port]) -> str | None:
    """Why the compiler would fail to build the fused node, if it would."""
    border = [(members[name], members[name].output_tensor(index)) for name, index in outputs]
    for node in members.values():
        for index, port in enumerate(node.inputs):
            # An ONNX weight is no node, so there a described input needs no producer.
            if port is None and node.input_tensor(index).dtype is None:
                return f"{named(node)} has an unconnected input, number {index}. Connect it"
            if port is None or port.node not in members:
                border.append((node, node.input_tensor(index)))
    for node, tensor in border:
        if tensor.dtype and tensor.dtype not in _TF_DTYPE_NUMBERS:
            return (
                f"{tensor.dtype} crosses the group's border at {named(node)}, and TF kernels "
                "have no such dtype. Cast that tensor to a common dtype"
            )
    return None


def closes_cycle(members: Mapping[str, Node], span: Sequence[Node]) -> bool:
    """Whether a path leaves the members and returns. `span` runs from the first to the last."""
    behind: set[str] = set()
    for node in span:
        if node.name in members:
            if not behind.isdisjoint(node.producers()):
                return True
        elif any(name in members or name in behind for name in node.producers()):
            behind.add(node.name)
    return False


def _dtype_numbers(tensors: Sequence[Tensor]) -> object:
    numbers = tuple(_TF_DTYPE_NUMBERS.get(tensor.dtype or "") for tensor in tensors)
    return named_dtypes(numbers, TF_DTYPES)


def _inside(node: Node, members: Mapping[str, Node]) -> Node:
    return node._replace(
        inputs=tuple(port if port and port.node in members else None for port in node.inputs),
        control_inputs=tuple(name for name in node.control_inputs if name in members),
    )
