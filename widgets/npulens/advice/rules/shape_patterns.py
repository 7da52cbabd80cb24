"""Shapes with named sizes, such as `B N S D, 1 1 S D`, as the limits of an API write them."""

import re
from collections.abc import Sequence
from math import prod
from string import digits
from typing import TypeAlias

from npulens.advice.rules.patterns import PatternError

Shape: TypeAlias = tuple[int, ...]
# For each operand, its axes: a number, a name, a multiple such as `2H`, `_` or `...`.
ShapePattern: TypeAlias = tuple[tuple[str, ...], ...]

_ANY_SIZE, _ANY_AXES = "_", "..."
_AXIS = re.compile(r"[0-9]{1,18}|(?:[1-9][0-9]{0,8})?[A-Za-z]\w*|_|\.\.\.")


def parse_shapes(text: str) -> ShapePattern:
    operands = tuple(tuple(operand.split()) for operand in text.split(","))
    for axes in operands:
        if not axes or not all(map(_AXIS.fullmatch, axes)) or axes.count(_ANY_AXES) > 1:
            raise PatternError(
                f"{text!r} is not a shape. Write each operand's axes as names, numbers, _ "
                'and at most one ..., as in "... S D, 1 S D"'
            )
    return operands


def names_in(pattern: ShapePattern) -> set[str]:
    return {axis.lstrip(digits) for axes in pattern for axis in axes} - {_ANY_SIZE, ""}


def named_sizes(pattern: ShapePattern, shapes: Sequence[Shape]) -> dict[str, int] | None:
    """The size that each name stands for, or None if the shapes are of another form.

    `...` stands for the product of its axes in the first operand that has it.
    """
    sizes: dict[str, int] = {}
    if len(shapes) < len(pattern):
        return None
    for axes, shape in zip(pattern, shapes, strict=False):
        if _ANY_AXES in axes:
            start = axes.index(_ANY_AXES)
            stop = start + len(shape) - len(axes) + 1
            if stop < start:
                return None
            sizes.setdefault(_ANY_AXES, prod(shape[start:stop]))
            axes, shape = axes[:start] + axes[start + 1 :], shape[:start] + shape[stop:]
        if len(axes) != len(shape):
            return None
        for axis, size in zip(axes, shape, strict=True):
            if axis == _ANY_SIZE:
                continue
            name = axis.lstrip(digits)
            factor = int(axis.removesuffix(name) or 1)
            if size != factor * (sizes.setdefault(name, size // factor) if name else 1):
                return None
    return sizes
