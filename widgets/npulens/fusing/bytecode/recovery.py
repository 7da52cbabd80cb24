"""A function's source from its bytecode, if that source compiles back to the same steps."""

import ast
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from npulens.fusing.bytecode.decompiler import Nodes, UnknownCodeError, function_from
from npulens.fusing.bytecode.steps import is_equivalent, steps_of


def nested_in(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of every function defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_in(constant)


def recovered_node(outermost: CodeType, code: CodeType, offset: int) -> ast.AST | None:
    """The node of an instruction of `code`, which is `outermost` or is defined inside it."""
    offsets = _offsets(code)
    # A frame stands on the padding before a builtin's call, and on the cache after a function's.
    index = bisect_left(offsets, offset)
    index -= index == len(offsets) or code.co_code[offset] == 0
    return _nodes(outermost, id(outermost)).get((id(code), offsets[index]))


@lru_cache(256)
def _offsets(code: CodeType) -> list[int]:
    return [step.offset for step in steps_of(code)]


@lru_cache(256)
def _nodes(code: CodeType, identity: int) -> Nodes:
    """Code objects compare by value, and nodes are keyed by id: hence `identity`."""
    nodes: Nodes = {}
    try:
        draft = ast.fix_missing_locations(function_from(code, nodes))
        tree = ast.parse(_in_its_scopes(code, ast.unparse(draft)))
        compiled = compile(tree, "<recovered>", "exec")
    except (UnknownCodeError, LookupError, AttributeError, TypeError, ValueError, SyntaxError):
        # Steps that it misreads leave the decompiler's stack in any state.
        return {}
    again = next(each for each in nested_in(compiled) if each.co_name == code.co_name)
    if not is_equivalent(code, again) or _handles_exceptions(code):
        return {}
    for outer in ast.walk(tree):
        for child in ast.iter_child_nodes(outer):
            child.parent = outer  # type: ignore[attr-defined]
    function = next(n for n in ast.walk(tree) if getattr(n, "name", None) == code.co_name)
    parsed = dict(_pairs(draft, function))
    return {key: parsed[node] for key, node in nodes.items() if node in parsed}


def _handles_exceptions(code: CodeType) -> bool:
    """Equivalence does not look at handlers, so only those of `with` are allowed."""
    names = [step.name for each in nested_in(code) for step in steps_of(each)]
    return names.count("PUSH_EXC_INFO") != names.count("BEFORE_WITH")


def _in_its_scopes(code: CodeType, text: str) -> str:
    """Inside its class, and inside a function that has its free variables."""
    owner = getattr(code, "co_qualname", "").split(".")[-2:-1]
    heads = [f"def _({', '.join(code.co_freevars)}):"] * bool(set(code.co_freevars) - {"__class__"})
    heads += [f"class {name}:" for name in owner if name.isidentifier()]
    for head in reversed(heads):
        text = "\n    ".join([head, *text.split("\n")])
    return text


def _pairs(draft: Any, parsed: Any) -> Iterator[tuple[ast.AST, ast.AST]]:
    """The same nodes in a tree that was built, and in the tree that its text parses to."""
    if isinstance(draft, list) and isinstance(parsed, list):
        for pair in zip(draft, parsed, strict=False):
            yield from _pairs(*pair)
    elif isinstance(draft, ast.AST) and type(draft) is type(parsed):
        yield draft, parsed
        for name, child in ast.iter_fields(draft):
            yield from _pairs(child, getattr(parsed, name))
