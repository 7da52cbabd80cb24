"""What recorded input shapes say about an op, and about whether ops can feed each other.

Profilers record no tensor's identity and no outputs, so sizes are the only evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from math import prod
from typing import NamedTuple

from npulens.advice.rules.shape_patterns import Shape

_ARITHMETIC = frozenset({"add", "sub", "rsub", "mul", "div", "pow", "maximum", "minimum"})
_BROADCASTING = _ARITHMETIC | {"addcmul", "masked_fill", "where"}
_SHAPE_KEEPING = frozenset(
    {"neg", "square", "sqrt", "rsqrt", "reciprocal", "exp", "erf", "tanh", "sigmoid"}
    | {"silu", "gelu", "relu", "softmax", "layer_norm", "group_norm"}
)
# These hand on as many elements as they take, so they neither prove nor break a link.
_PASSING_ON = frozenset(
    {"to", "type_as", "view", "reshape", "transpose", "permute", "contiguous", "dropout"}
    | {"unsqueeze", "squeeze", "flatten", "unflatten", "clone"}
)
_JOINING = frozenset({"cat", "concat", "stack"})
# These take lists of tensors, whose shapes not every profiler records.
_TAKING_LISTS = _JOINING | {"einsum"}


class Tensor(NamedTuple):
    shape: Shape
    strides: tuple[int, ...] | None

    @property
    def layout(self) -> str | None:
        """`packed` like a new tensor, `sliced` like `x[..., :4]`, `stepped` like `x[..., ::2]`."""
        if self.strides is None:
            return None
        if self.strides[-1] != 1 and self.shape[-1] != 1:
            return "stepped" if self.strides[-1] == 2 else "other"
        axes = zip(self.shape, self.strides, strict=True)
        span = 1 + sum((size - 1) * stride for size, stride in axes)
        return "sliced" if span > prod(self.shape) else "packed"


@dataclass(frozen=True)
class Call:
    """An op's name without `aten::`, and its inputs' shapes if they were recorded."""

    name: str
    shapes: tuple[Shape, ...] | None
    # These are read only for the ops of a site. An argument that is no number is None.
    dtypes: tuple[str, ...] = field(default=(), kw_only=True)
    arguments: tuple[tuple[float, ...] | None, ...] = field(default=(), kw_only=True)
    tensors: tuple[Tensor, ...] = field(default=(), kw_only=True)

    def argument(self, position: int) -> tuple[float, ...] | None:
        return self.arguments[position] if position < len(self.arguments) else None

    @cached_property
    def layouts(self) -> list[str | None]:
        """An element-wise op's are largest first, as its `operands` are."""
        tensors = list(self.tensors)
        if self.function in _BROADCASTING:
            tensors.sort(key=lambda tensor: -prod(tensor.shape))
        return [tensor.layout for tensor in tensors]

    @cached_property
    def function(self) -> str:
        """The name, whether in place or not."""
        return self.name.removesuffix("_")

    @cached_property
    def trait(self) -> str | None:
        if not self.shapes:
            return None
        operands = self.shapes[: 2 if self.function in _ARITHMETIC else 1]
        if () in operands:
            is_offset = self.function == "add" and max(map(len, operands)) == 1
            return "offset" if is_offset else "scalar"
        if operands[0] == operands[-1]:
            return "same"
        return "vector" if 1 in map(len, operands) else "broadcast"

    @cached_property
    def operands(self) -> list[Shape]:
        """The tensors' shapes in an order that does not depend on how the call was written.

        An element-wise op's are largest first, with leading 1s up to one rank. A product's two
        factors come before what is added to it.
        """
        if self.function in _JOINING and self.tensors:
            return [tensor.shape for tensor in self.tensors]
        shapes = list(self.shapes or ())
        if self.function in ("addmm", "baddbmm"):
            shapes = shapes[1:3] + shapes[:1]
        tensors = [shape for shape in shapes if shape]
        if self.function not in _BROADCASTING:
            return tensors
        rank = max(map(len, tensors), default=0)
        padded = [(1,) * (rank - len(shape)) + shape for shape in tensors]
        return sorted(padded, key=prod, reverse=True)

    @cached_property
    def result(self) -> Shape | None:
        """The shape of the output, where the inputs decide it."""
        match self.function, self.shapes:
            case name, [first, *_] if name in _SHAPE_KEEPING:
                return first
            case name, [first, *others] if name in _BROADCASTING:
                return _broadcast(first, *others)
            case "linear", [[*batch, _], [features, _], *_]:
                return (*batch, features)
            case ("matmul" | "bmm" | "mm", [[*left, rows, _], [*right, _, columns]]) | (
                "baddbmm" | "addmm",
                [_, [*left, rows, _], [*right, _, columns], *_],
            ):
                return (*_broadcast(left, right), rows, columns)
        return None


def feed_each_other(calls: Sequence[Call]) -> bool:
    """False if an op before the last makes a result of a size that no later op takes."""
    taken: set[int] = set()
    for call in reversed(calls):
        if call.shapes is None or call.function in _TAKING_LISTS:
            return True
        if call.function in _PASSING_ON:
            continue
        if taken and call.result is not None and prod(call.result) not in taken:
            return False
        taken.update(map(prod, call.shapes))
    return True


def have_one_size(calls: Sequence[Call]) -> bool:
    """Arithmetic on plain numbers does not count."""
    return len({prod(call.result) for call in calls if call.result}) <= 1


def _broadcast(*shapes: Sequence[int]) -> Shape:
    axes = zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(max(sizes) if all(sizes) else 0 for sizes in axes)[::-1]
