"""Writes the text of a patch. Whatever comes from the model's data goes in through `repr`."""

import ast
import re
from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import Any

from npulens.fusing.bundling import bundle, entry_points, formatted, import_lines, is_taken
from npulens.fusing.edits import Edit
from npulens.fusing.rendering import rendered
from npulens.fusing.routes import global_callees
from npulens.fusing.runtime.install import identity, structure, wildcard
from npulens.fusing.source import parent_of, qualified_name

_HEADER = '''"""Makes one model call fused torch_npu operators: `npu_patch.apply(model)`.

Written by npulens. {tested}
"""

# A function in part 1 runs with the globals and defaults of the one that it replaces.
# ruff: noqa: F821
'''
_VERSIONS = "# `npu_version(f)` is `f` with its new body.\n"
_KEPT = "# A list of names stands for the old body, which then calls their new versions.\n"
_TABLES = """# The model that this is for, and a digest of its modules and weight shapes.
MODEL, STRUCTURE = {model!r}, {structure!r}
# Modules (* is any number), their methods, new bodies by digest of the old, and settings assumed.
{kept}REPLACEMENTS = [{rows}]
"""
_SOURCES = """# Other functions that are replaced or no longer called.
UNCHANGED = {sources!r}
"""
OWN_HEADING = "# --- 1. The model's functions, rewritten ---"
CALLS_HEADING = (
    "# --- 2. The calls of torch_npu. Past an API's documented limits, torch does the work. ---"
)
APPLY_HEADING = "# --- 3. apply ---"


def write_patch(model: Any, edits: list[Edit], tested: str) -> str:
    by_module: defaultdict[int, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_module[id(edit.route.root.module)].append(edit)
    bodies, needs = _Bodies(), _needs(edits)
    # A library's source is always at hand, so the last digest, which is of that, is enough.
    digests = slice(None) if needs["HAS_OWN_CODE"] else slice(-1, None)
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for path, module in model.named_modules():
        if id(module) in by_module:
            groups[_group(by_module[id(module)], bodies, digests)].append(path)
    every_path = [path for path, _ in model.named_modules()]
    rows = "".join(
        f"({_shortened(paths, every_path)!r}, {rest})," for rest, paths in groups.items()
    )
    sources = {
        name: "-".join(found[digests])
        for edit in edits
        for name, found in edit.assumptions.sources.items()
    }
    needs["KEEPS_BODIES"] = bodies.keeps_some
    own = formatted("\n".join(bodies.texts()))
    wanted = entry_points() & {name for e in edits for name in re.findall(r"\w+", e.block.code)}
    steps = {name for edit in edits if edit.block.edit == "operand" for name in _steps(edit)}
    calls, install = bundle(wanted, steps, f"{own}\n[{rows}]"), bundle({"apply"}, (), needs=needs)
    tables = _TABLES.format(
        model=type(model).__name__,
        structure=structure(model),
        kept=_KEPT * bodies.keeps_some,
        rows=rows,
    )
    if sources:
        tables += _SOURCES.format(sources=dict(sorted(sources.items())))
    return "\n".join(
        [
            _HEADER.format(tested=tested.replace(". ", ".\n")),
            import_lines(calls.imports | install.imports),
            f"\n{OWN_HEADING}\n{_VERSIONS * ('npu_version' in own)}\n",
            own,
            f"\n{CALLS_HEADING}\n",
            calls.text + "\n",
            f"\n{APPLY_HEADING}\n",
            formatted(tables) + "\n",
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
    path = Path(file)
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts) and path.is_file()


def _steps(edit: Edit) -> set[str]:
    """The ops that were traced, and those in branches that other inputs may take."""
    branches = (node for node in ast.walk(edit.route.functions[0][0]) if isinstance(node, ast.If))
    named = {getattr(node, "attr", "") for branch in branches for node in ast.walk(branch)}
    return {name.rstrip("_") for name in named} | {op.name for op in edit.block.ops}


class _Bodies:
    def __init__(self) -> None:
        self._names: dict[tuple[ast.FunctionDef, str], str] = {}
        self._rendered: dict[object, str] = {}
        self.keeps_some = False

    def name(self, function: ast.FunctionDef, edits: list[Edit]) -> str:
        """Of its new body. If the old one can stay, a list of the functions that it calls."""
        if callees := global_callees(function, (edit.route for edit in edits)):
            self.keeps_some = True
            return repr(callees)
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

    def texts(self) -> list[str]:
        """Those with a fused call come first."""
        texts = [f"def {name}{text}" for (_, text), name in self._names.items()]
        return sorted(texts, key=lambda text: not re.search(r"\bnpu_(?!version\b)\w+\(", text))


def _group(edits: list[Edit], bodies: _Bodies, digests: slice) -> str:
    functions = {function: call for edit in edits for function, call in edit.route.functions}
    new = {
        "-".join(list(identity(call.code))[digests]): bodies.name(node, edits)
        for node, call in functions.items()
    }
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
