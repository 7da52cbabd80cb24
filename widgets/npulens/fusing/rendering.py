"""Writes a function out again with its edits made."""

import ast
from collections.abc import Iterable
from typing import Any

from npulens.fusing.edits import Edit
from npulens.fusing.source import assignments, load, parents


class _Copier:
    def __init__(self, function: ast.FunctionDef, edits: Iterable[Edit]) -> None:
        self.replaced: dict[ast.AST, ast.AST] = {}
        self.wrapped: dict[ast.AST, str] = {}
        self.removed: set[ast.AST] = set()
        self.inserted: list[tuple[ast.stmt, ast.stmt]] = []
        for edit in {edit.key: edit for edit in edits}.values():
            self.replaced |= edit.replaced
            self.wrapped |= edit.wrapped
            self.removed |= set(edit.removed)
            self.inserted += edit.inserted
        for edit in edits:
            self.wrapped |= dict.fromkeys(edit.route.callees, "npu_version")
        classes = [outer.name for outer in parents(function) if isinstance(outer, ast.ClassDef)]
        self.private_prefix = f"_{classes[0].lstrip('_')}" if classes else ""
        self.receiver = next((a.arg for a in (*function.args.posonlyargs, *function.args.args)), "")

    def body(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        new: list[ast.stmt] = []
        for statement in statements:
            before = [added for at, added in self.inserted if at is statement]
            new += map(self.copy, sorted(before, key=_position))
            pairs = assignments(statement)
            kept = [pair for pair in pairs if pair[1] not in self.removed]
            is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
            if statement in self.removed or is_text or (pairs and not kept):
                continue
            if len(kept) < len(pairs):
                targets, values = (
                    side[0] if len(side) == 1 else ast.Tuple(list(side), ast.Load())
                    for side in zip(*kept, strict=True)
                )
                statement = ast.Assign([targets], values, lineno=0)
            new.append(self.copy(statement))
        return new or [ast.Pass()]

    def copy(self, node: Any) -> Any:
        if isinstance(node, list):
            is_body = node and isinstance(node[0], ast.stmt)
            return self.body(node) if is_body else [self.copy(each) for each in node]
        if not isinstance(node, ast.AST):
            return node
        if node in self.replaced:
            new = self.copy(self.replaced[node])
        else:
            new = type(node)(**{key: self.copy(child) for key, child in ast.iter_fields(node)})
            self._leave_class(ast.copy_location(new, node))
        return ast.Call(load(self.wrapped[node]), [new], []) if node in self.wrapped else new

    def _leave_class(self, node: ast.AST) -> None:
        """Spells out what Python does only inside a class statement."""
        if (
            isinstance(node, ast.Attribute)
            and node.attr.startswith("__")
            and node.attr[-2:] != "__"
        ):
            node.attr = self.private_prefix + node.attr
        elif (
            isinstance(node, ast.Call) and not node.args and getattr(node.func, "id", "") == "super"
        ):
            node.args = [load("__class__"), load(self.receiver)]


def _position(assignment: Any) -> tuple[int, int]:
    return getattr(assignment.value, "lineno", 0), getattr(assignment.value, "col_offset", 0)


def rendered(function: ast.FunctionDef, edits: list[Edit]) -> str:
    """From its parameters on. Annotations and defaults go: they would be evaluated in the patch."""
    copier = _Copier(function, edits)
    signature = copier.copy(function.args)
    for node in ast.walk(signature):
        if isinstance(node, ast.arg):
            node.annotation = None

    def shown(default: ast.expr | None) -> ast.expr | None:
        is_literal = isinstance(getattr(default, "operand", default), ast.Constant | None)
        return default if is_literal else ast.Constant(...)

    signature.defaults = list(map(shown, signature.defaults))
    signature.kw_defaults = list(map(shown, signature.kw_defaults))
    new: Any = ast.parse("def f(): pass").body[0]
    new.args, new.body = signature, copier.body(function.body)
    return ast.unparse(ast.fix_missing_locations(new)).removeprefix("def f")
