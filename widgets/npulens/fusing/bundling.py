"""Takes from `runtime` just the definitions that a patch uses, and runs a patch's text."""

import ast
import builtins
import linecache
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from itertools import count
from symtable import SymbolTable, symtable
from types import ModuleType
from typing import Any, NamedTuple

import black

from npulens.fusing import limits
from npulens.fusing.runtime.install import digest
from npulens.fusing.source import names
from npulens.fusing.specialising import specialised, unused_options

# A branch that was not traced is most likely a mask or dropout.
_USUAL_STEPS = {"mul", "add", "masked_fill", "dropout", "to"}
_GIVEN_BY_A_PATCH = {"MODEL", "STRUCTURE", "REPLACEMENTS", "UNCHANGED"}
_COMMENT = re.compile(r"^( +)(# .*)$", re.MULTILINE)


class _Definition(NamedTuple):
    text: str
    uses: set[str]
    # The torch functions that it handles for `Scores`.
    handles: set[str]
    is_import: bool = False


@cache
def _definitions() -> dict[str, _Definition]:
    found = {
        name: _Definition(f"{name} = {value!r}", {"torch"}, set())
        for name, value in vars(limits).items()
        if name.isupper() and not name.startswith("_")
    }
    for file in ("blocks", "attention", "deferred", "install"):
        text = files("npulens.fusing.runtime").joinpath(f"{file}.py").read_text(encoding="utf-8")
        lines = re.sub(r" +# type: ignore\S*", "", text).splitlines()
        end = 0
        for node in ast.parse(text).body:
            start, end = end, node.end_lineno or 0
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", "")
                for alias in node.names if not module.startswith("npulens") else ():
                    line = f"from {module} " * bool(module) + f"import {alias.name}"
                    found[alias.name] = _Definition(line, set(), set(), is_import=True)
                continue
            is_named = isinstance(node, ast.FunctionDef | ast.ClassDef)
            marks = (n for d in getattr(node, "decorator_list", ()) for n in ast.walk(d))
            handled = {str(n.value) for n in marks if isinstance(n, ast.Constant)}
            for name in ({node.name} if is_named else names(node, ast.Store)) - _GIVEN_BY_A_PATCH:  # type: ignore[attr-defined]
                text = "\n".join(_without_annotations(node, lines, start))
                found[name] = _Definition(text, _globals(symtable(text, name, "exec")), handled)
    return found


def _globals(scope: SymbolTable) -> set[str]:
    own = {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
    return own.union(*map(_globals, scope.get_children()))


def _without_annotations(node: ast.stmt, lines: list[str], start: int) -> list[str]:
    """The lines from `start` to the node's end. Like the model's part, a patch has no types."""
    kept = dict(enumerate(lines[start : node.end_lineno], start + 1))
    for function in (n for n in ast.walk(node) if isinstance(n, ast.FunctionDef)):
        for parameter in (n for n in ast.walk(function.args) if isinstance(n, ast.arg)):
            parameter.annotation = None
        for number in count(function.lineno):
            if kept.pop(number).endswith(":"):
                break
        indent = " " * function.col_offset
        parameters = ast.unparse(function.args).replace("'", '"')
        kept[function.lineno] = f"{indent}def {function.name}({parameters}):"
    return [line for _, line in sorted(kept.items())]


def entry_points() -> set[str]:
    """The names that a rewritten function sees in place of its own globals."""
    return {name for name in _definitions() if name.startswith("npu_")} | {"npu_version"}


def is_taken(name: str) -> bool:
    return (
        name in _definitions()
        or name in _GIVEN_BY_A_PATCH
        or name.startswith("npu_")
        or hasattr(builtins, name)
    )


class Bundle(NamedTuple):
    imports: set[str]
    text: str


def import_lines(imports: set[str]) -> str:
    merged: defaultdict[str, list[str]] = defaultdict(list)
    for line in sorted(imports, key=lambda line: ("torch" in line, line[0] == "f", line)):
        start, _, name = line.rpartition(" ") if line[0] == "f" else (line, "", "")
        merged[start].append(name)
    text = "\n".join(f"{start} {', '.join(rest)}".strip() for start, rest in merged.items())
    return text.replace("import torch\n", "\nimport torch\n", 1)


def bundle(
    wanted: Iterable[str],
    steps: Iterable[str] | None,
    callers: str = "",
    needs: Mapping[str, bool] | None = None,
) -> Bundle:
    """`steps` are the ops inside attention blocks; None is all.

    Options that `callers` never pass are left out, and so are the branches that `needs` rules out.
    """
    definitions = _definitions()
    waiting = list(wanted)
    if "npu_deferred" in waiting:
        needed = _USUAL_STEPS.union(steps or ())
        waiting += [
            n
            for n, d in definitions.items()
            if d.handles & (d.handles if steps is None else needed)
        ]
    flags = {name: ast.Constant(is_needed) for name, is_needed in (needs or {}).items()}
    definitions = {name: _narrowed(each, flags) for name, each in definitions.items()}
    chosen = _reached(waiting, definitions)
    if callers:
        # A helper's callers come after it, and are narrowed first.
        for name in (name for name in reversed(chosen) if name.startswith("npu_")):
            users = [callers, *(d.text for d in _reached(waiting, definitions).values())]
            function = _parsed(definitions[name].text)
            assert isinstance(function, ast.FunctionDef)
            options = unused_options(function, (ast.parse(user) for user in users if name in user))
            definitions[name] = _narrowed(definitions[name], options)
        chosen = _reached(waiting, definitions)
    imports = {definition.text for definition in chosen.values() if definition.is_import}
    return Bundle(imports, "\n".join(d.text for d in chosen.values() if not d.is_import).strip())


def _reached(wanted: list[str], definitions: dict[str, _Definition]) -> dict[str, _Definition]:
    waiting, used = list(wanted), set()
    while waiting:
        if (name := waiting.pop()) in definitions and name not in used:
            used.add(name)
            waiting += definitions[name].uses
    return {name: definition for name, definition in definitions.items() if name in used}


def _parsed(text: str) -> ast.stmt:
    """Comments become strings, so that they are written out again."""
    return ast.parse(_COMMENT.sub(lambda line: f"{line[1]}{line[2]!r}", text)).body[0]


def _narrowed(definition: _Definition, known: Mapping[str, ast.expr]) -> _Definition:
    is_function = re.match(r"\s*(def |@)", definition.text)
    if not is_function or known.keys().isdisjoint(re.findall(r"\w+", definition.text)):
        return definition
    text = ast.unparse(specialised(_parsed(definition.text), known))
    # What did not change keeps its own brackets.
    for node in ast.walk(ast.parse(definition.text)):
        part = node.test if isinstance(node, ast.If) else node
        if isinstance(node, ast.If | ast.Assign | ast.Expr):
            own = ast.get_source_segment(definition.text, part) or ""
            text = text if "\n" in own else text.replace(ast.unparse(part), own)
    text = re.sub(r"""^( +)['"]+(# .*?)['"]+$""", r"\1\2", text, flags=re.MULTILINE)
    text = f"\n\n{formatted(text).rstrip()}"
    return definition._replace(text=text, uses=_globals(symtable(text, "helper", "exec")))


@lru_cache(64)
def formatted(code: str) -> str:
    """`ast.unparse` writes each statement on one line, and brackets round every tuple."""
    lines = code.encode().splitlines()
    for node in ast.walk(ast.parse(code)):
        value = node.value if isinstance(node, ast.Assign | ast.Return) else None
        if isinstance(value, ast.Tuple) and len(value.elts) > 1:
            line, start = lines[value.lineno - 1], value.col_offset
            if len(line) <= 100 and line[start:].startswith(b"(") and line.endswith(b")"):
                lines[value.lineno - 1] = line[:start] + line[start + 1 : -1]
    return str(black.format_str(b"\n".join(lines).decode(), mode=black.Mode(line_length=100)))


def load_text(text: str, torch_npu: Any) -> Any:
    """The module that the text makes, with `torch_npu` given in place of its import."""
    name = f"npu_patch_{digest(text)}"
    module, file = ModuleType(name), f"<{name}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    vars(module)["torch_npu"] = torch_npu
    exec(compile(text.replace("\nimport torch_npu\n", "\n\n", 1), file, "exec"), vars(module))
    return module
