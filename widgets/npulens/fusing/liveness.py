"""Whether a variable can be read after a statement, on any path, traced or not."""

import ast
from collections.abc import Sequence

from npulens.fusing.source import assignments, names


def body_of(statement: ast.AST) -> list[ast.stmt]:
    fields = (value for _, value in ast.iter_fields(statement.parent))  # type: ignore[attr-defined]
    return next(value for value in fields if isinstance(value, list) and statement in value)


def reads(node: ast.AST) -> set[str]:
    return names(node, ast.Load) | names(node, ast.Del)


def is_read_after(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.Return) or _overwrites(statement, name):
        return False
    node: ast.AST = statement
    while not isinstance(node, ast.FunctionDef):
        parent = node.parent  # type: ignore[attr-defined]
        if isinstance(node, ast.stmt):
            body = body_of(node)
            if (is_read := _is_read_first(body[body.index(node) + 1 :], name)) is not None:
                return is_read
        if isinstance(parent, ast.For | ast.While) and _is_read_first([parent], name):
            return True
        if isinstance(parent, ast.Try) and any(
            name in reads(n) for n in (*parent.handlers, *parent.orelse, *parent.finalbody)
        ):
            return True
        node = parent
    return False


def _overwrites(statement: ast.stmt, name: str) -> bool:
    return any(name in names(target, ast.Store) for target, _ in assignments(statement))


def _is_read_first(statements: Sequence[ast.stmt], name: str) -> bool | None:
    """True if it may be read, False if it is surely overwritten first, and otherwise None."""
    for statement in statements:
        if isinstance(statement, ast.If | ast.For | ast.While):
            header = statement.iter if isinstance(statement, ast.For) else statement.test
            paths = [_is_read_first(body, name) for body in (statement.body, statement.orelse)]
            if name in reads(header) or any(paths):
                return True
            if isinstance(statement, ast.If) and paths == [False, False]:
                return False
        elif name in reads(statement):
            return True
        elif isinstance(statement, ast.Return | ast.Raise) or _overwrites(statement, name):
            return False
    return None
