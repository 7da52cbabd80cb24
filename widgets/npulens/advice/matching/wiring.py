"""How the ops of one site feed each other, by an execution trace, and what they compute."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from npulens.advice.matching.operands import Call
from npulens.advice.rules.formulas import NUMBER, Term, applied, power

# `required` and `optional` ops are the pattern's own. `passing` ones are its `through`, or views
# that came before the site. `kept` ones still run after the replacement.
Role = Literal["required", "optional", "passing", "kept"]

# These hand on their first input's elements, in the same order.
SAME_ELEMENTS = frozenset(
    {"to", "type_as", "_to_copy", "npu::npu_dtype_cast", "npu::_npu_dtype_cast", "alias"}
    | {"view", "view_as", "_unsafe_view", "reshape", "reshape_as", "flatten", "unflatten"}
    | {"squeeze", "unsqueeze", "expand", "expand_as", "broadcast_to", "contiguous", "clone"}
)
SPLITS = frozenset(
    {"chunk", "split", "split_with_sizes", "tensor_split", "unbind", "select", "slice", "narrow"}
)


class Node(NamedTuple):
    call: Call
    role: Role
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    # The API also gives this op's result, so other ops may use it.
    is_returned: bool = False


class _NotRecordedError(Exception):
    pass


@dataclass(frozen=True)
class Wiring:
    """Nodes in order of time, the site's result last. Values are numbered within the site."""

    nodes: Sequence[Node]
    numbers: frozenset[int]
    used_outside: frozenset[int]

    @cached_property
    def is_connected(self) -> bool:
        """Whether every op that the pattern requires leads to the result."""
        roles = enumerate(node.role for node in self.nodes)
        return all(index in self._leading for index, role in roles if role == "required")

    @cached_property
    def used_elsewhere(self) -> str | None:
        """The first op whose result the replacement would take away from other code."""
        made_by: dict[int, str] = {}
        for index, node in enumerate(self.nodes[:-1]):
            taken = [made_by[value] for value in node.inputs if value in made_by]
            if taken and index not in self._leading:
                return taken[0]
            if (taken or node.role == "required") and not node.is_returned:
                maker = taken[0] if taken and node.role == "passing" else node.call.function
                if self.used_outside.intersection(node.outputs):
                    return maker
                made_by |= dict.fromkeys(node.outputs, maker)
        return None

    @cached_property
    def expression(self) -> Term | None:
        """None if it depends on a scalar argument that was not recorded."""
        terms: dict[int, Term] = dict.fromkeys(self.numbers, NUMBER)
        try:
            for node in self.nodes:
                inputs = [terms.get(value) or _tensor(value) for value in node.inputs]
                terms |= zip(node.outputs, _results(node, inputs, self.numbers), strict=False)
        except _NotRecordedError:
            return None
        return next((terms.get(value) for value in self.nodes[-1].outputs), None)

    @cached_property
    def _leading(self) -> set[int]:
        leading, needed = {len(self.nodes) - 1}, set(self.nodes[-1].inputs)
        for index, node in reversed(list(enumerate(self.nodes))):
            if node.role != "kept" and needed.intersection(node.outputs):
                leading.add(index)
                needed.update(node.inputs)
        return leading


def _tensor(value: int) -> Term:
    return Term("tensor", label=value)


def _results(node: Node, inputs: list[Term], numbers: frozenset[int]) -> list[Term]:
    """What is left out counts as an input of the site."""
    function = node.call.function
    if node.role == "kept" or not inputs:
        return []
    if function in SAME_ELEMENTS:
        return inputs[:1]
    if function in SPLITS and (parts := _parts(node.call, len(node.outputs))):
        return [Term(part, (inputs[0],)) if part else inputs[0] for part in parts]
    if all(term == NUMBER for term in inputs) and numbers.issuperset(node.outputs):
        return []
    if node.role == "passing" and all(term.is_input for term in inputs):
        return []
    if function == "pow" and len(inputs) == 1:
        return [power(inputs[0], _argument(node.call, 1))]
    return [applied(function, inputs)] * len(node.outputs)


def _argument(call: Call, position: int) -> float:
    if not (numbers := call.argument(position)):
        raise _NotRecordedError
    return numbers[0]


def _parts(call: Call, count: int) -> Sequence[str]:
    """Which part of its input's last axis each result is. The whole is the empty name."""
    if not call.shapes or not (shape := call.shapes[0]):
        raise _NotRecordedError
    is_by_sizes = call.function not in ("unbind", "select", "slice", "narrow")
    axis = int(_argument(call, 2 if is_by_sizes else 1)) % len(shape)
    size, from_end = shape[axis], len(shape) - axis
    if is_by_sizes:
        is_even = call.function in ("chunk", "tensor_split") or _argument(call, 1) * 2 == size
        return ("first", "second") if from_end == 1 and count == 2 and is_even else ()
    if call.function in ("unbind", "select"):
        pair = {1: ("even", "odd"), 2: ("first", "second")}.get(from_end, ()) if size == 2 else ()
        return pair if call.function == "unbind" else pair[int(_argument(call, 2)) :][:1]
    whole = range(size)
    start, stop = (int(numbers[0]) if numbers else None for numbers in map(call.argument, (2, 3)))
    if call.function == "narrow":
        taken = whole[start:][:stop]
    else:
        taken = whole[start : stop : int(_argument(call, 4))]
    named = {whole: ""}
    if from_end == 1:
        halves = {whole[: size // 2]: "first", whole[size // 2 :]: "second"}
        named |= {whole[::2]: "even", whole[1::2]: "odd"} | halves
    return [named[taken]] if taken in named else ()
