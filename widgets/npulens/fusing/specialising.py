"""Removes from a helper the parameters and branches that one patch has no use for."""

import ast
import copy
from collections.abc import Iterable, Mapping
from typing import Any

from npulens.fusing.source import names


def unused_options(function: ast.FunctionDef, users: Iterable[ast.AST]) -> dict[str, ast.expr]:
    """The parameters that no call in `users` passes, with their defaults."""
    nodes = [node for user in users for node in ast.walk(user)]
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == function.name]
    calls = [node for node in nodes if isinstance(node, ast.Call) and node.func in uses]
    passed = {keyword.arg for call in calls for keyword in call.keywords}
    is_starred = any(isinstance(given, ast.Starred) for call in calls for given in call.args)
    if not calls or len(calls) < len(uses) or is_starred or None in passed:
        return {}
    signature = function.args
    passed |= {p.arg for call in calls for p in signature.args[: len(call.args)]}
    passed |= names(function, ast.Store)
    return {name: default for name, default in _defaults(signature).items() if name not in passed}


def _defaults(signature: ast.arguments) -> dict[str, ast.expr]:
    pairs = [
        *zip(reversed(signature.args), reversed(signature.defaults), strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default}


def specialised(definition: ast.stmt, known: Mapping[str, ast.expr]) -> ast.stmt:
    """A copy in which these names have these values."""
    new: ast.stmt = _Folder(known).visit(copy.deepcopy(definition))
    if isinstance(new, ast.FunctionDef):
        signature, defaults = new.args, _defaults(new.args)
        signature.args = [p for p in signature.args if p.arg not in known]
        signature.kwonlyargs = [p for p in signature.kwonlyargs if p.arg not in known]
        signature.defaults = [defaults[p.arg] for p in signature.args if p.arg in defaults]
        signature.kw_defaults = [defaults.get(p.arg) for p in signature.kwonlyargs]
    return new


class _Folder(ast.NodeTransformer):
    def __init__(self, known: Mapping[str, ast.expr]) -> None:
        self._known = known

    def visit(self, node: ast.AST) -> Any:
        match self.generic_visit(node):
            case ast.Name(name) if name in self._known:
                return copy.deepcopy(self._known[name])
            case ast.Compare(ast.Constant(value), [ast.Is() | ast.IsNot() as op], [other]) if (
                isinstance(other, ast.Constant)
            ):
                return ast.Constant((value is other.value) == isinstance(op, ast.Is))
            case ast.UnaryOp(ast.Not(), ast.Constant(value)):
                return ast.Constant(not value)
            case ast.BoolOp(op, values):
                return _shortened(op, values)
            case ast.IfExp(ast.Constant(value), yes, no):
                return yes if value else no
            case ast.If(ast.Constant(value), body, orelse):
                return body if value else orelse
            case ast.Assign([ast.Name(target)], ast.Name(source)) if target == source:
                return None
        return node


def _shortened(op: ast.boolop, values: list[ast.expr]) -> ast.expr:
    """A constant either decides, or can go: helpers never use it as the result."""
    kept: list[ast.expr] = []
    for value in values:
        if not isinstance(value, ast.Constant):
            kept.append(value)
        elif bool(value.value) == isinstance(op, ast.Or):
            kept.append(value)
            break
    return ast.BoolOp(op, kept) if kept[1:] else (kept or values)[0]
