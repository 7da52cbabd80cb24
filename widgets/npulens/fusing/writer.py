"""Writes the text of a patch. Whatever comes from the model's data goes in through `repr`."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from os.path import isfile
from pathlib import Path
from typing import Any

from npulens.fusing.bundling import bundle, entry_points, formatted, import_lines, is_taken
from npulens.fusing.edits import Edit
from npulens.fusing.rendering import rendered
from npulens.fusing.runtime.install import identity, structure, wildcard
from npulens.fusing.source import parent_of, qualified_name

_HEADER = '''"""Makes one model call fused torch_npu operators: `npu_patch.apply(model)`.

Written by npulens. {tested}
"""

# A function in part 1 runs with the globals and defaults of the one that it replaces.
# ruff: noqa: F821
'''
_PASSING_ON = "# The rest change only by `npu_version(f)`, which is `f` with its new body."
_TABLES = """# The model that this is for, and a digest of its modules and weight shapes.
MODEL, STRUCTURE = {model!r}, {structure!r}
"""
_ROWS = """# Modules (* is any number), their methods, new bodies by digest of the old, and settings assumed.
REPLACEMENTS = [
{rows}]
"""
_SOURCES = """# Other functions that are replaced or no longer called.
UNCHANGED = {sources!r}
"""
OWN_HEADING = "# --- 1. The model's functions, rewritten ---"
CALLS_HEADING = "# --- 2. The calls of torch_npu. Past an API's documented limits, torch does the work. ---"
APPLY_HEADING = "# --- 3. apply ---"


def write_patch(model: Any, edits: list[Edit], tested: str) -> str:
    by_module: defaultdict[int, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_module[id(edit.route.root.module)].append(edit)
    bodies, needs = _Bodies(), _needs(edits)
    # A library's source is always at hand, so the last digest, which is of that, is enough.
    digests = slice(None) if needs["HAS_OWN_CODE"] else slice(-1, None)
    groups: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for path, module in model.named_modules():
        if id(module) in by_module:
            groups[_group(by_module[id(module)], bodies, digests)].append(path)
    every_path = [path for path, _ in model.named_modules()]
    rows = "".join(_row(repr(_shortened(paths, every_path)), *r) for r, paths in groups.items())
    sources = {
        name: "-".join(found[digests])
        for edit in edits
        for name, found in edit.assumptions.sources.items()
    }
    own = formatted("\n".join(bodies.texts()))
    wanted = entry_points() & {name for e in edits for name in re.findall(r"\w+", e.block.code)}
    steps = {name for edit in edits if edit.block.edit == "operand" for name in _steps(edit)}
    calls, install = bundle(wanted, steps, f"{own}\n[{rows}]"), bundle({"apply"}, (), needs=needs)
    tables = formatted(_TABLES.format(model=type(model).__name__, structure=structure(model)))
    tables += _ROWS.format(rows=rows)
    if sources:
        tables += formatted(_SOURCES.format(sources=dict(sorted(sources.items()))))
    return "\n".join(
        [
            _HEADER.format(tested=tested.replace(". ", ".\n")),
            import_lines(calls.imports | install.imports),
            f"\n{OWN_HEADING}\n\n",
            own,
            f"\n{CALLS_HEADING}\n",
            calls.text + "\n",
            f"\n{APPLY_HEADING}\n",
            tables + "\n",
            install.text + "\n",
        ]
    )


def _needs(edits: list[Edit]) -> dict[str, bool]:
    """The values of the flags in `runtime/install.py`."""
    calls = [call for edit in edits for _, call in edit.route.functions]
    callees = [pair for edit in edits for pair in edit.route.functions[:-1]]
    files = {call.code.co_filename for call in calls}.union(*(e.assumptions.files for e in edits))
    calls_torch = any(edit.block.edit == "callee" and edit.wrapped for edit in edits)
    return {
        "HAS_OWN_CODE": not all(map(_is_installed, files)),
        "HAS_SOURCES": any(edit.assumptions.sources for edit in edits),
        "HAS_SETTINGS": any(edit.assumptions.settings for edit in edits),
        "HAS_DECORATORS": any(call.is_decorated for call in calls),
        "CALLS_FUNCTIONS": bool(callees) or calls_torch,
        "CALLS_OBJECTS": any(
            call.receiver is not None or call.through or isinstance(parent_of(node), ast.ClassDef)
            for node, call in callees
        ),
        "CALLS_TORCH": calls_torch,
    }


def _is_installed(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts) and isfile(file)


def _row(*fields: str) -> str:
    """Wrapped between its fields, and between the entries of a long field."""
    lines = ["    ("]
    for field in (formatted(field).strip() for field in fields):
        if len(lines[-1]) + len(field) > 97 and lines[-1] != "    (":
            lines.append("     ")
        first, *rest = f"{field}, ".split("\n")
        lines[-1] += first
        lines += [f"     {line}" for line in rest]
    return "\n".join(line.rstrip() for line in lines).removesuffix(",") + "),\n"


def _steps(edit: Edit) -> set[str]:
    """The ops that were traced, and those in branches that other inputs may take."""
    branches = (node for node in ast.walk(edit.route.functions[0][0]) if isinstance(node, ast.If))
    named = {getattr(node, "attr", "") for branch in branches for node in ast.walk(branch)}
    return {name.rstrip("_") for name in named} | {op.name for op in edit.block.ops}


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
        """Those with a fused call come first."""
        texts = [f"def {name}{text}" for (_, text), name in self._names.items()]
        fused = [text for text in texts if re.search(r"\bnpu_(?!version\b)\w+\(", text)]
        others = [text for text in texts if text not in fused]
        yield from fused
        yield from [_PASSING_ON, *others] if fused and others else others


def _group(edits: list[Edit], bodies: _Bodies, digests: slice) -> tuple[str, ...]:
    functions = {function: call for edit in edits for function, call in edit.route.functions}
    new = {
        "-".join(identity(call.code)[digests]): bodies.name(node, edits)
        for node, call in functions.items()
    }
    # A function of torch's that is called under another name is looked up by its own.
    indirect = (edit.block for edit in edits if edit.block.edit == "callee" and edit.wrapped)
    new |= {block.ops[0].name: block.code for block in indirect}
    methods = sorted({edit.route.root.code.co_name for edit in edits})
    settings = {key: value for edit in edits for key, value in edit.assumptions.settings.items()}
    replaced = ", ".join(f"{key!r}: {name}" for key, name in new.items())
    return repr(methods), f"{{{replaced}}}", repr(dict(sorted(settings.items())))


def _shortened(paths: list[str], every_path: list[str]) -> list[str]:
    chosen = set(paths)
    others = {wildcard(path) for path in every_path if path not in chosen}
    return list(dict.fromkeys(p if wildcard(p) in others else wildcard(p) for p in paths))
