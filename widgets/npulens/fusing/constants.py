"""Checks that the numbers, axes and functions that a replacement leaves out never vary.

`x * sigmoid(beta * x)` is SiLU while `beta` is 1. That may be so only for the traced inputs.
A tensor's rank and its last axis are taken to be fixed; its other axes are not.
"""

import ast
from collections.abc import Iterator
from contextlib import suppress

from torch.utils._pytree import tree_leaves

from npulens.fusing.assumptions import Assumptions
from npulens.fusing.blocks import CASTS, RESHAPES, Argument, Block, RefusedError
from npulens.fusing.source import (
    assignments,
    function_of,
    is_dotted,
    local_names,
    node_at,
    operand,
    passed_arguments,
    statement_of,
)
from npulens.fusing.trace import Call, Op, Value

_ARITHMETIC = frozenset({"add", "sub", "rsub", "mul", "div", "rdiv", "rtruediv", "pow"})
# Their arguments follow the batch and the length, or are passed on to the replacement.
_FREE = CASTS | RESHAPES | {"expand", "dropout", "arange"}


def check_constants(block: Block, assumptions: Assumptions) -> None:
    constancy = _Constancy(block, assumptions)
    for expression, call in _left_out(block):
        if not constancy.holds(expression, call):
            raise RefusedError(
                f"It depends on `{ast.unparse(expression)}`, which can differ between runs."
            )


def _left_out(block: Block) -> Iterator[tuple[ast.expr, Call]]:
    kept = [setting for setting in block.settings.values() if isinstance(setting, Argument)]
    # Attention's scale and masks are passed on.
    for op in (op for op in block.ops if block.edit != "attention" or op.name == "softmax"):
        for key, value in op.arguments():
            if Argument(op, key) in kept:
                continue
            if op.name in _ARITHMETIC and isinstance(value, int | float):
                yield operand(op, key), op.call
            elif _is_option(op, value):
                with suppress(RefusedError):  # torch fills in what the model does not pass.
                    yield operand(op, key), op.call
        for call, place in op.places():
            node = node_at(call, place)
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                yield node.func, call
            if call is block.host:
                break


def _is_option(op: Op, value: object) -> bool:
    """An axis, the bounds of a slice, or the like."""
    parts = tree_leaves(value)
    is_data = any(isinstance(part, Value) for part in parts)
    is_given = any(isinstance(part, int | str | slice) for part in parts)
    return is_given and not (is_data or op.name in _FREE or op.is_from_einops)


class _Constancy:
    def __init__(self, block: Block, assumptions: Assumptions) -> None:
        self._assumptions = assumptions
        self._last_axis = "-1", str(max(len(value.shape) for value in block.inputs) - 1)

    def holds(self, node: ast.expr, call: Call, depth: int = 16) -> bool:
        match node:
            case _ if not depth:
                return False
            case ast.Subscript(ast.Attribute(attr="shape"), axis) | ast.Call(
                ast.Attribute(attr="size"), [axis]
            ):
                return ast.unparse(axis) in self._last_axis
            case ast.Attribute(attr="ndim") | ast.Call(ast.Attribute(attr="dim"), []):
                return True
            case ast.Name(name) if name in local_names(call.code) - set(call.code.co_freevars):
                return self._holds_for_variable(node, call, depth - 1)
            case ast.Name() | ast.Attribute() if is_dotted(node):
                is_local = ast.unparse(node).partition(".")[0] in call.code.co_varnames
                return not is_local or self._assumptions.is_fixed(node, call)
        parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
        return all(self.holds(part, call, depth - 1) for part in parts)

    def _holds_for_variable(self, name: ast.Name, call: Call, depth: int) -> bool:
        function = function_of(name)
        stores = [
            node
            for node in ast.walk(function)
            if isinstance(node, ast.Name) and node.id == name.id and isinstance(node.ctx, ast.Store)
        ]
        if not any(isinstance(n, ast.arg) and n.arg == name.id for n in ast.walk(function.args)):
            match [pair for store in stores for pair in assignments(statement_of(store))]:
                case [(ast.Tuple([*_, last]), value)] if last in stores:
                    return ast.unparse(value).endswith((".shape", ".size()"))
                case pairs if len(stores) == 1:
                    values = [value for target, value in pairs if target in stores]
                    return bool(values) and self.holds(values[0], call, depth)
            return not stores  # It is a function that is defined here.
        if stores or call is self._assumptions.root or not (call.parent and call.place_in_parent):
            return False
        given = passed_arguments(call, function, node_at(call.parent, call.place_in_parent))
        return name.id in given and self.holds(given[name.id], call.parent, depth)
