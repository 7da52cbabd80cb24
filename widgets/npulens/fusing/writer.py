"""Writes the text of a patch. Whatever comes from the model's data goes in through `repr`."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

import black

from npulens.fusing.bundling import bundle, entry_points, import_lines, is_taken
from npulens.fusing.edits import Edit
from npulens.fusing.rendering import rendered
from npulens.fusing.runtime.install import identity, structure, wildcard
from npulens.fusing.source import qualified_name

_HEADER = '''"""Makes one model call fused torch_npu operators. Written by npulens.

    import npu_patch
    npu_patch.apply(model)

{tested}

1. The model's functions, rewritten. Each keeps the globals and defaults of the one it replaces.
   `npu_version(f)` is `f` with its rewritten body, if it has one.
2. The calls of torch_npu. Outside an API's documented limits, torch does the work.
3. `apply`, which is the same in every patch.
"""

# ruff: noqa: F821
'''
_TABLES = """# The model that this is for, and a digest of its modules and weight shapes.
MODEL, STRUCTURE = {model!r}, {structure!r}
# Modules (* is any number), their methods, new bodies by digest of the old, and settings assumed.
REPLACEMENTS = [{rows}]
# Other functions that are replaced or no longer called.
UNCHANGED = {sources!r}
"""
OWN_HEADING = "# --- 1. The model's functions, rewritten ---"
CALLS_HEADING = "# --- 2. The calls of torch_npu ---"
APPLY_HEADING = "# --- 3. apply ---"


def write_patch(model: Any, edits: list[Edit], tested: str) -> str:
    by_module: defaultdict[int, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_module[id(edit.route.root.module)].append(edit)
    bodies = _Bodies()
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for path, module in model.named_modules():
        if id(module) in by_module:
            groups[_group(by_module[id(module)], bodies)].append(path)
    every_path = [path for path, _ in model.named_modules()]
    rows = (f"({_shortened(paths, every_path)!r}, {rest})," for rest, paths in groups.items())
    sources = {key: value for edit in edits for key, value in edit.assumptions.sources.items()}
    wanted = entry_points() & {name for e in edits for name in re.findall(r"\w+", e.block.code)}
    steps = {name for edit in edits if edit.block.edit == "operand" for name in _steps(edit)}
    calls, install = bundle(wanted, steps), bundle({"apply"}, ())
    tables = _TABLES.format(
        model=type(model).__name__,
        structure=structure(model),
        rows="".join(rows),
        sources=dict(sorted(sources.items())),
    )
    return "\n".join(
        [
            _HEADER.format(tested=tested.replace(". ", ".\n")),
            import_lines(calls.imports | install.imports),
            f"\n{OWN_HEADING}\n\n",
            _formatted("\n".join(bodies.texts())),
            f"\n{CALLS_HEADING}\n",
            calls.text + "\n",
            f"\n{APPLY_HEADING}\n",
            _formatted(tables) + "\n",
            install.text + "\n",
        ]
    )


def _steps(edit: Edit) -> set[str]:
    """The ops that were traced, and those in branches that other inputs may take."""
    branches = (node for node in ast.walk(edit.route.functions[0][0]) if isinstance(node, ast.If))
    named = {getattr(node, "attr", "") for branch in branches for node in ast.walk(branch)}
    return {name.rstrip("_") for name in named} | {op.name for op in edit.block.ops}


def _formatted(code: str) -> str:
    """`ast.unparse` and `repr` write each statement on one line, however long."""
    return str(black.format_str(code, mode=black.Mode(line_length=100)))


class _Bodies:
    def __init__(self) -> None:
        self._names: dict[tuple[ast.FunctionDef, str], str] = {}
        self._rendered: dict[object, str] = {}

    def name(self, function: ast.FunctionDef, edits: list[Edit]) -> str:
        key = function, frozenset((edit.key, *edit.route.callees) for edit in edits)
        if key not in self._rendered:
            self._rendered[key] = rendered(function, edits)
        entry = function, self._rendered[key]
        if entry not in self._names:
            stem = qualified_name(function).replace(".", "_")
            options = (f"{stem}_{number}" if number else stem for number in count())
            options = (f"new_{o}" if is_taken(o) else o for o in options)
            self._names[entry] = next(o for o in options if o not in self._names.values())
        return self._names[entry]

    def texts(self) -> Iterator[str]:
        return (f"def {name}{text}" for (_, text), name in self._names.items())


def _group(edits: list[Edit], bodies: _Bodies) -> str:
    functions = {function: call for edit in edits for function, call in edit.route.functions}
    new = {identity(call.code): bodies.name(node, edits) for node, call in functions.items()}
    # A function of torch's that is called under another name is looked up by its own.
    indirect = (edit.block for edit in edits if edit.block.edit == "callee" and edit.wrapped)
    new |= {block.ops[0].name: block.code for block in indirect}
    methods = sorted({edit.route.root.code.co_name for edit in edits})
    settings = {key: value for edit in edits for key, value in edit.assumptions.settings.items()}
    replaced = ", ".join(f"{key!r}: {name}" for key, name in new.items())
    return f"{methods!r}, {{{replaced}}}, {dict(sorted(settings.items()))!r}"


def _shortened(paths: list[str], every_path: list[str]) -> list[str]:
    chosen = set(paths)
    others = {wildcard(path) for path in every_path if path not in chosen}
    return list(dict.fromkeys(p if wildcard(p) in others else wildcard(p) for p in paths))
