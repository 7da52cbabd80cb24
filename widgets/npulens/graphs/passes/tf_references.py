"""Reference ports, through which a kernel changes a tensor in place."""

from collections import Counter
from collections.abc import Mapping, Sequence

from npulens.graphs.engines import TF_ENGINE, TF_KERNEL_LIB
from npulens.graphs.model import Node, Port, Tensor, claim_name
from npulens.graphs.passes.result import named
from npulens.graphs.passes.tf_kernels import HELPER_TYPES

# How many leading inputs are references.
_REFERENCE_INPUTS = {
    **dict.fromkeys(("Assign", "AssignExt", "AssignAdd", "AssignSub", "CountUpTo"), 1),
    **{f"Scatter{op}": 1 for op in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max")},
    **{f"ScatterNd{op}": 1 for op in ("Update", "Add", "Sub")},
    "ApplyAdam": 3,
    "ApplyRMSProp": 3,
    "RngReadAndSkipV2": 1,
}
_REFERENCE_OUTPUT_TYPES = {"FakeQueue", "VariableExt", "ApplyAdam", "RngReadAndSkipV2"}
_CHAIN_LENGTH = 4
_AVOID_IN_PLACE = "Use an op that returns a new tensor, or move this one away from the others"


def is_reference_input(node: Node, port: int) -> bool:
    return port < _REFERENCE_INPUTS.get(node.op_type, 0)


def is_reference_output(node: Node, port: int) -> bool:
    return port == 0 and node.op_type in _REFERENCE_OUTPUT_TYPES


def shield_references(
    node: Node, inside: set[str], leaving: set[Port], taken: set[str]
) -> tuple[list[Node], dict[Port, Port]]:
    """A node between the helpers that copy its references into and out of its piece.

    `inside` names the piece's nodes, and `leaving` the outputs used outside it. The second result
    says which port those outside consumers now read.
    """
    before, after, moved = [], [], {}
    inputs = list(node.inputs)
    for index, port in enumerate(node.inputs):
        tensor = node.input_tensor(index)
        if (
            port
            and port.node not in inside
            and (tensor.is_reference or is_reference_input(node, index))
        ):
            variable = _helper("VariableExt", f"{node.name}_{index}", (), tensor, taken)
            assign = _helper(
                "AssignExt", f"{node.name}_{index}", (Port(variable.name), port), tensor, taken
            )
            before += [variable, assign]
            inputs[index] = Port(assign.name)
    for index, tensor in enumerate(node.output_tensors):
        if tensor.is_reference and (output := Port(node.name, index)) in leaving:
            after.append(_helper("IdentityExt", f"{node.name}_{index}", (output,), tensor, taken))
            moved[output] = Port(after[-1].name)
    return [*before, node._replace(inputs=tuple(inputs)) if before else node, *after], moved


def _helper(
    op_type: str, owner: str, inputs: tuple[Port, ...], like: Tensor, taken: set[str]
) -> Node:
    tensor = like._replace(is_reference=False)
    name = claim_name(f"{owner}_{op_type}", taken)
    return Node(
        name, op_type, inputs, (), (tensor,) * len(inputs), (tensor,), TF_ENGINE, TF_KERNEL_LIB
    )


def cut_into_chains(clusters: list[list[Node]], piece: Sequence[Node]) -> list[list[Node]]:
    """The compiler's special case for a piece with exactly two shielded references."""
    types = Counter(node.op_type for node in piece)
    if len(clusters) != 1 or len(clusters[0]) % _CHAIN_LENGTH:
        return clusters
    if any(types[op_type] != 2 for op_type in HELPER_TYPES):
        return clusters
    [members] = clusters
    return [
        members[start : start + _CHAIN_LENGTH] for start in range(0, len(members), _CHAIN_LENGTH)
    ]


def crossing_reference(members: Mapping[str, Node], outputs: Sequence[Port]) -> str | None:
    """The first reference that crosses a cluster's border, which dissolves the cluster."""
    for node in members.values():
        for index, port in enumerate(node.inputs):
            if port and port.node not in members and is_reference_input(node, index):
                return (
                    f"{named(node)} changes its input {index} in place, and that tensor comes from "
                    f"'{port.node}', outside the group. {_AVOID_IN_PLACE}"
                )
    for name, index in outputs:
        if is_reference_output(members[name], index):
            return (
                f"output {index} of {named(members[name])} can be changed in place, and is used "
                f"outside the group. {_AVOID_IN_PLACE}"
            )
    return None
