"""Sizes of axes: integers, sympy expressions, or None where unknown."""

import ast
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any, TypeAlias

from npulens.errors import InputError
from npulens.graphs.extra import require

# An int or a sympy expression. sympy has no type annotations.
Size: TypeAlias = Any
Shape: TypeAlias = tuple[Size | None, ...]

_OPERATORS: dict[type, Callable[[Size, Size], Size]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


def as_size(value: object) -> Size | None:
    """Text becomes a number or an expression, and a negative or broken one None."""
    size = _parse(value) if isinstance(value, str) else value
    if isinstance(size, Integral):
        return int(size) if int(size) >= 0 else None
    if size is None or hasattr(size, "free_symbols"):
        return size
    raise InputError(f"A size is an integer, a symbol such as 's0' or None, not {value!r}.")


def as_shape(values: Iterable[object]) -> Shape:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"A shape is a list of sizes such as [4096, 3], not {values!r}.")
    return tuple(map(as_size, values))


@lru_cache(maxsize=4096)
def _parse(text: str) -> Size | None:
    text = text.strip()
    if text in ("", "?"):
        return None
    if text.removeprefix("-").isdecimal():
        return int(text)
    sympy = require("sympy", "A symbolic size")

    def symbol(name: str) -> Size:
        return sympy.Symbol(name, integer=True, positive=True)

    # sympy's own parser would run the file's text as Python.
    def build(term: ast.expr) -> Size:
        match term:
            case ast.Constant(value=int(number) | float(number)):
                return sympy.Number(number)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](build(left), build(right))
        return symbol(ast.unparse(term))

    try:
        size = build(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError, RecursionError):
        return symbol(text)
    return None if size.is_number and not size.is_Integer else size


def provably_equal(left: Size, right: Size) -> bool:
    difference = left - right
    return bool((difference if isinstance(difference, int) else difference.expand()) == 0)


def round_up(size: Size, unit: int) -> Size:
    if isinstance(size, int):
        return -(-size // unit) * unit
    return require("sympy", "A symbolic size").ceiling(size / unit) * unit


def dense_strides(shape: Sequence[Size], *, row_unit: int = 1) -> tuple[Size, ...]:
    """Row-major strides, with rows padded to `row_unit`. An axis of size 1 has stride 0."""
    strides: list[Size] = []
    step = 1
    for size in reversed(shape):
        strides.append(0 if size == 1 else step)
        step *= round_up(size, row_unit) if len(strides) == 1 and row_unit > 1 else size
    return tuple(reversed(strides))


def is_known(shape: Shape | None) -> bool:
    return shape is not None and None not in shape


def element_count(shape: Sequence[Size] | None) -> Size:
    """For a shape that `is_known`."""
    return math.prod(shape or ())


def shape_text(shape: Sequence[Size | None]) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"
