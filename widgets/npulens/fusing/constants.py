"""Checks that the numbers and functions that a replacement leaves out are the same in every run.

`x * sigmoid(beta * x)` is SiLU while `beta` is 1. That may be so only for the traced inputs.
"""

import ast

from npulens.fusing.assumptions import Assumptions
from npulens.fusing.blocks import Argument, Block, RefusedError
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
from npulens.fusing.trace import Call

_ARITHMETIC = frozenset({"add", "sub", "rsub", "mul", "div", "rdiv", "rtruediv", "pow"})


def check_constants(block: Block, assumptions: Assumptions) -> None:
    kept = [setting for setting in block.settings.values() if isinstance(setting, Argument)]
    for op in block.ops:
        found = [
            (operand(op, key), op.call)
            for key, value in op.arguments()
            if op.name in _ARITHMETIC and isinstance(value, int | float)
            if Argument(op, key) not in kept
        ]
        for call, place in op.places():
            node = node_at(call, place)
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                found.append((node.func, call))
            if call is block.host:
                break
        for expression, call in found:
            if not _is_constant(expression, call, assumptions):
                raise RefusedError(
                    f"It depends on `{ast.unparse(expression)}`, which can differ between runs."
                )


def _is_constant(node: ast.expr, call: Call, assumptions: Assumptions, depth: int = 12) -> bool:
    match node:
        case _ if not depth:
            return False
        case ast.Subscript(ast.Attribute(attr="shape"), axis):
            return ast.unparse(axis) == "-1"
        case ast.Call(ast.Attribute(attr="size"), [axis]):
            return ast.unparse(axis) == "-1"
        case ast.Name(name) if name in local_names(call.code) - set(call.code.co_freevars):
            return _is_constant_variable(node, call, assumptions, depth - 1)
        case ast.Name() | ast.Attribute() if is_dotted(node):
            is_local = ast.unparse(node).partition(".")[0] in call.code.co_varnames
            return not is_local or assumptions.is_fixed(node, call)
    parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
    return all(_is_constant(part, call, assumptions, depth - 1) for part in parts)


def _is_constant_variable(name: ast.Name, call: Call, assumptions: Assumptions, depth: int) -> bool:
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
                return bool(values) and _is_constant(values[0], call, assumptions, depth)
        return not stores  # It is a function that is defined here.
    if stores or call is assumptions.root or not (call.parent and call.place_in_parent):
        return False
    given = passed_arguments(call, function, node_at(call.parent, call.place_in_parent))
    return name.id in given and _is_constant(given[name.id], call.parent, assumptions, depth)
