"""Writes the text of a patch. Whatever comes from the model's data goes in through `repr`."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

from npulens.fusing.bundling import bundle, entry_points, is_taken
from npulens.fusing.edits import Edit
from npulens.fusing.rendering import rendered
from npulens.fusing.runtime.install import identity, structure, wildcard
from npulens.fusing.source import qualified_name

_HEADER = '''"""Makes one model call fused torch_npu operators. Written by npulens.

    import npu_patch
    npu_patch.apply(model)

{tested}

First come the model's own functions, rewritten. Each runs with the globals and defaults of the
function that it replaces. Then come the calls of torch_npu, and last `apply`.
"""
# ruff: noqa: F821
'''
LIMITS_HEADING = "# The APIs' documented limits."
_CALLEES = {
    "npu_sdpa": "functional.scaled_dot_product_attention",
    "npu_cross_entropy": "functional.cross_entropy",
    "npu_functional_rms_norm": "functional.rms_norm",
}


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
    table = "".join(
        f"{{'paths': {_shortened(paths, every_path)!r}, {rest}}}," for rest, paths in groups.items()
    )
    sources = {key: value for edit in edits for key, value in edit.assumptions.sources.items()}
    wanted = {
        name
        for name in entry_points()
        for edit in edits
        if name in re.findall(r"\w+", edit.block.code)
    }
    steps = {op.name for edit in edits if edit.block.edit == "operand" for op in edit.block.ops}
    imports, definitions = bundle({"apply", *wanted}, steps)
    indirect = {e.block.code for e in edits if e.block.edit == "callee" and e.wrapped}
    stand_ins = ", ".join(f"{_CALLEES[name]}: {name}" for name in sorted(indirect))
    return "\n".join(
        [
            _HEADER.format(tested=tested),
            imports,
            *bodies.texts(),
            "\n# The model that this is for, and a digest of its modules and weight shapes.",
            f"MODEL, STRUCTURE = {type(model).__name__!r}, {structure(model)!r}",
            "# Which modules get which bodies, by the name and digest of what each replaces.",
            f"GROUPS = [{table}]",
            "# Other functions that are replaced or no longer called, and must not have changed.",
            f"SOURCES = {dict(sorted(sources.items()))!r}",
            f"\n{LIMITS_HEADING}",
            definitions,
            f"\nSTAND_INS = {{{stand_ins}}}\n",
        ]
    )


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
    replaced = ", ".join(
        f"{identity(call.code, call.code.co_filename)!r}: {bodies.name(function, edits)}"
        for function, call in functions.items()
    )
    methods = sorted({edit.route.root.code.co_name for edit in edits})
    settings = {key: value for edit in edits for key, value in edit.assumptions.settings.items()}
    assumes = dict(sorted(settings.items()))
    return f"'methods': {methods!r}, 'bodies': {{{replaced}}}, 'assumes': {assumes!r}"


def _shortened(paths: list[str], every_path: list[str]) -> list[str]:
    chosen = set(paths)
    others = {wildcard(path) for path in every_path if path not in chosen}
    return list(dict.fromkeys(p if wildcard(p) in others else wildcard(p) for p in paths))
