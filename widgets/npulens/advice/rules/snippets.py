"""The comments around a rule's code. A snippet is copied without the words beside it."""

import ast
import builtins
import textwrap
from functools import cache

from npulens.advice.rules.rulebook import BUILT_IN, Rule

_CAUTION = "# Does not fit this code as it stands. Read the reason before you use it."
_FUSE = "# For a tested patch: nl.fuse(model, args)"
_LIBRARIES = {"torch", "torch_npu", *dir(builtins)}


def snippet(rule: Rule, code: str, *, is_ruled_out: bool) -> str:
    """A user's own code need not be Python, so it gets no list of names."""
    lines = [_CAUTION] if is_ruled_out else []
    lines += [_names_comment(code), code] if rule.origin == BUILT_IN else [code]
    return "\n".join([*lines, _FUSE] if rule.text.fuse else lines)


def free_names(code: str) -> list[str]:
    """What the code reads and does not define, with the attributes of `self`."""
    defined, free = set(_LIBRARIES), dict[str, None]()
    for statement in ast.parse(code).body:
        nodes = list(ast.walk(statement))
        defined |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
        defined |= {
            ast.unparse(node.target) for node in nodes if isinstance(node, ast.comprehension)
        }
        names = [node for node in nodes if isinstance(node, ast.Name | ast.Attribute)]
        for node in sorted(names, key=lambda node: (node.lineno, node.col_offset)):
            match node:
                case ast.Attribute(ast.Name("self"), attribute):
                    free[f"self.{attribute}"] = None
                case ast.Name(name, ast.Load()) if name not in defined and name != "self":
                    free[name] = None
        defined |= {node.id for node in names if isinstance(node, ast.Name)}
    return list(free)


@cache
def _names_comment(code: str) -> str:
    sentence = f"Use your own names for: {', '.join(free_names(code))}."
    return textwrap.fill(sentence, 56, initial_indent="# ", subsequent_indent="# ")
