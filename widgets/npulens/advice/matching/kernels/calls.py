"""What kernels' recorded operands say about whether one feeds the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from npulens.advice.matching.operands import Call
from npulens.advice.rules.patterns import plain_name
from npulens.advice.rules.shape_patterns import Shape
from npulens.analysis.tensors import Tensor

_ARITHMETIC = {name: name.lower() for name in ("Add", "Sub", "Mul", "Div", "Pow")}
_ARITHMETIC |= {"RealDiv": "div", "Maximum": "maximum", "Minimum": "minimum"}
_FLOATS = ("fp16", "bf16", "fp32", "fp64")
_MOST_RANKS = 64


@dataclass(frozen=True, kw_only=True)
class KernelCall(Call):
    """A kernel's type and operands. A collective has only its `count` of elements, if that."""

    inputs: Sequence[Tensor] = ()
    outputs: Sequence[Tensor] = ()
    is_collective: bool = False
    count: int | None = None

    @cached_property
    def function(self) -> str:
        return _ARITHMETIC.get(plain_name(self.name), self.name)

    @cached_property
    def operands(self) -> list[Shape]:
        return [tuple(tensor.shape) for tensor in (*self.inputs, *self.outputs) if tensor.shape]

    @cached_property
    def size(self) -> int | None:
        """The elements of its largest operand."""
        if self.shapes is None:
            return None
        return max([1, *(tensor.elements for tensor in (*self.inputs, *self.outputs))])


def are_connected(calls: Sequence[KernelCall]) -> bool:
    """False if a kernel before the last makes no size and dtype that a later one takes."""
    if not all(_moves_its_neighbour(*pair) for pair in pairwise(calls)):
        return False
    kernels = [call for call in calls if not call.is_collective]
    if any(call.shapes is None for call in kernels):
        return True
    taken: set[tuple[int, str | None]] = set()
    for call in reversed(kernels):
        made = {(tensor.elements, tensor.dtype) for tensor in call.outputs}
        if taken and made and not made & taken:
            return False
        taken.update((tensor.elements, tensor.dtype) for tensor in call.inputs)
    return True


def _moves_its_neighbour(first: KernelCall, second: KernelCall) -> bool:
    """An all-reduce counts the whole tensor, and the other collectives one rank's share."""
    collective, tensors = (first, second.inputs) if first.is_collective else (second, first.outputs)
    if not collective.count or not tensors or not tensors[0].shape:
        return True
    ranks, rest = divmod(tensors[0].elements, collective.count)
    return not rest and (ranks == 1 if collective.name == "AllReduce" else 1 < ranks <= _MOST_RANKS)


def hand_on_one_tensor(calls: Sequence[KernelCall]) -> bool:
    """Whether each takes the latest large result. A view may merge axes, but keeps the last."""
    latest: set[tuple[int, int, str | None]] = set()
    for call in calls:
        taken, made = _forms(call.inputs), _forms(call.outputs)
        if latest and not latest & taken:
            return False
        # A reduction leaves its input for the next kernel.
        is_reduction = _most(made) * 8 < _most(taken)
        latest = {form for form in taken if form[0] == _most(taken)} if is_reduction else made
    return True


def _forms(tensors: Sequence[Tensor]) -> set[tuple[int, int, str | None]]:
    return {(t.elements, t.shape[-1], t.dtype) for t in tensors if t.shape}


def _most(forms: set[tuple[int, int, str | None]]) -> int:
    return max((form[0] for form in forms), default=0)


def is_round_trip(calls: Sequence[KernelCall]) -> bool:
    """Whether the last result is laid out as the first input was, and no step truncates it."""
    if not all(call.inputs and call.outputs and call.outputs[0].shape for call in calls):
        return False
    start, (*between, end) = calls[0].inputs[0], (call.outputs[0] for call in calls)

    def is_like_start(tensor: Tensor) -> bool:
        return _layout(tensor) == _layout(start)

    def truncates(tensor: Tensor) -> bool:
        is_narrowed = start.dtype in _FLOATS and tensor.dtype not in _FLOATS
        return is_narrowed or (tensor.dtype == "bool" and start.dtype != "bool")

    return is_like_start(end) and not any(is_like_start(t) or truncates(t) for t in between)


def _layout(tensor: Tensor) -> tuple[list[int], str | None]:
    return [size for size in tensor.shape if size != 1], tensor.dtype
