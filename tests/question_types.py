"""Writes each feature's `questions.generated.ts` from the questions that its Python declares."""

import inspect
import json
import pkgutil
import posixpath
import re
import types
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from typing import (
    Annotated,
    Any,
    Literal,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

import polars as pl

import npulens.views
from npulens.views.core.questions import Columns, Question, Questions, TypeScript

JS = Path(__file__).parents[1] / "js"
FILE_NAME = "questions.generated.ts"

_PLAIN = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    bytes: "Uint8Array<ArrayBuffer>",
    types.NoneType: "null",
}


def declared() -> dict[str, Question]:
    """Every question of every view. They share one TypeScript interface, and so one name space."""
    found: dict[str, Question] = {}
    for module in pkgutil.walk_packages(npulens.views.__path__, "npulens.views."):
        for value in vars(import_module(module.name)).values():
            for name, question in value.by_name.items() if isinstance(value, Questions) else ():
                if found.setdefault(name, question) is not question:
                    raise ValueError(f"Two questions are named {name!r}.")
    return dict(sorted(found.items()))


class FeatureTypes:
    """The text of one feature's file."""

    def __init__(self, feature: str) -> None:
        self._feature = feature
        self._interfaces: dict[str, str] = {}
        self._questions: list[str] = []
        self._computed: list[str] = []

    def add(self, name: str, question: Question) -> None:
        hints = get_type_hints(question.answer, include_extras=True)
        _, *parameters = inspect.signature(question.answer).parameters.values()
        fields = [
            f"{_camel(each.name)}{'?' * (each.default is not each.empty)}: "
            + self.type_of(hints[each.name])
            for each in parameters
        ]
        arguments = f"{{ {'; '.join(fields)} }}" if fields else "Record<string, never>"
        self._questions.append(f"    {name}: [{arguments}, {self.type_of(hints['return'])}];")
        if question.computed_in_page:
            self._computed.append(f"    {name}: true;")

    def type_of(self, hint: Any) -> str:
        """What `npulens.wire` turns a value of this type into."""
        origin, parts = get_origin(hint), get_args(hint)
        if origin is Annotated:
            return self._annotated(*parts)
        if origin in (Union, types.UnionType):
            return " | ".join(dict.fromkeys(map(self.type_of, parts)))
        if origin is Literal:
            return " | ".join(map(json.dumps, parts))
        if origin in (list, Sequence):
            return f"Array<{self.type_of(parts[0])}>"
        if origin is tuple:
            return f"[{', '.join(map(self.type_of, parts))}]"
        if is_typeddict(hint) or is_dataclass(hint):
            return self._interface(hint)
        if hint not in _PLAIN:
            raise TypeError(f"{hint} has no TypeScript type. Use a TypedDict, or Columns.")
        return _PLAIN[hint]

    def text(self) -> str:
        computed = ["  interface ComputedInPage {", *self._computed, "  }"] * bool(self._computed)
        lines = [
            f"// Written by `make questions` from views/{self._feature}. Do not edit.",
            "",
            *(self._interfaces.values() or ["export {};\n"]),
            f'declare module "{self._path("core/source")}" {{',
            *("  interface Questions {", *self._questions, "  }"),
            *computed,
            "}",
        ]
        return "\n".join(lines) + "\n"

    def _annotated(self, hint: Any, note: Any) -> str:
        if isinstance(note, TypeScript):
            return self._imported(note.module, note.name)
        if isinstance(note, Columns):
            columns = (
                f"{_camel(name)}: {self.column_type(each)}" for name, each in note.dtypes.items()
            )
            return f"{{ {'; '.join(columns)} }}"
        return self.column_type(note) if hint is pl.Series else self.type_of(hint)

    def column_type(self, dtype: object) -> str:
        if dtype in (pl.String, pl.List):
            return self._imported("core/wire", "TextColumn" if dtype == pl.String else "ListColumn")
        return "Int32Array" if dtype in (pl.Int32, pl.Boolean) else "Float64Array"

    def _interface(self, record: Any) -> str:
        name: str = record.__name__
        if name not in self._interfaces:
            # A tree's node refers to itself.
            self._interfaces[name] = ""
            hints = get_type_hints(record, include_extras=True)
            optional = getattr(record, "__optional_keys__", ())
            fields = "".join(
                f"  {_camel(key)}{'?' * (key in optional)}: {self.type_of(each)};\n"
                for key, each in hints.items()
            )
            self._interfaces[name] = f"export interface {name} {{\n{fields}}}\n"
        return name

    def _imported(self, module: str, name: str) -> str:
        return f'import("{self._path(module)}").{name}'

    def _path(self, module: str) -> str:
        path = posixpath.relpath(module, self._feature)
        return path if path.startswith(".") else f"./{path}"


def _camel(name: str) -> str:
    return re.sub(r"_(.)", lambda letter: letter[1].upper(), name)


def files() -> dict[Path, str]:
    features: dict[str, list[tuple[str, Question]]] = defaultdict(list)
    for name, question in declared().items():
        features[question.answer.__module__.split(".")[2]].append((name, question))
    texts = {}
    for feature, questions in features.items():
        written = FeatureTypes(feature)
        for name, question in questions:
            written.add(name, question)
        texts[JS / feature / FILE_NAME] = written.text()
    return texts


if __name__ == "__main__":
    wanted = files()
    for stale in set(JS.glob(f"*/{FILE_NAME}")) - set(wanted):
        stale.unlink()
    for path, text in wanted.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
