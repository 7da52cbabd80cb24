"""Removes directories, user names and host names from all that a page embeds."""

import getpass
import gzip
import re
import socket
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import msgspec

from npulens.sharing.parts import compress
from npulens.sharing.recording import Recording
from npulens.views.base import STATIC

_NAME = r"[\w.+@~%$=-]+"
_SEPARATOR = r"(?:/+|\\+)"
# Folders may have spaces in their names, which only the file after them can confirm.
_FOLDER = rf"{_NAME}(?: \(?{_NAME}\)?){{0,3}}"
_ROOT = r"(?:file://|~[\w.-]*|[A-Za-z]:|\.\.?)?"
_NOT_WITHIN = r"(?<![\w.+@~%$/\\<)\]}-])(?<!base64,)(?<!https:)(?<!http:)"
_FILE = (
    rf"{_NAME}\.(?:py[cix]?|ipynb|cc?|cpp|cuh?|h|hpp|so|json|csv|db|ini|txt|pbtxt|pb|onnx|om|log|"
    r"gz|ya?ml|sh|pt|pth|bin|ckpt|safetensors|html)\b"
)
# Graph nodes and kernels are named like relative paths, so those count only before a file.
_DIRECTORY = re.compile(
    rf"{_NOT_WITHIN}(?:{_ROOT}{_SEPARATOR}(?:{_FOLDER}{_SEPARATOR})*(?={_FILE})"
    rf"|{_ROOT}{_SEPARATOR}(?:{_NAME}{_SEPARATOR})+"
    rf"|(?:{_NAME}{_SEPARATOR})+(?={_FILE}))"
)
_ADDRESS = re.compile(
    r"(?<![\d.])(?:10|127|172|192|100)(?:\.\d{1,3}){3}(?![\d.])|(?:\d{1,3}\.){3}\d{1,3}%"
)
_HOME = re.compile(rf"[/\\](?:home\d*|Users|users?){_SEPARATOR}([\w.@-]+)")
# Both profilers name a capture after its host and process.
_CAPTURE = re.compile(r"(?<![\w.-])([\w.-]+?)_\d+(?:_\d{14,}_ascend_(?:pt|ms)|\.\d+\.pt\.trace)")
_NAMING_KEY = re.compile(r"(?i)(host|user|machine|node)[ _-]?name|host|user|login|owner")
# These identify nobody, and are words that profiles use for other things.
_COMMON = {"root", "user", "admin", "test", "data", "work", "host", "device", "runtime", "other"}


class Redactor:
    """Learns names from the recordings and this machine, then removes them everywhere."""

    def __init__(self, recordings: Sequence[Recording], prose: Iterable[str] = ()) -> None:
        self._recordings = recordings
        self._names = {getpass.getuser(), socket.gethostname(), socket.gethostname().split(".")[0]}
        texts = {*prose, *(each.title for each in recordings)}
        for part in {part for each in recordings for part in each.all_parts()}:
            self._collect(_opened(part), texts)
        for text in texts:
            self._names.update(_HOME.findall(text), _CAPTURE.findall(text))
        names = sorted((n for n in self._names if n.lower() not in _COMMON), key=len, reverse=True)
        either = "|".join(re.escape(name) for name in names if len(name) > 1) or "(?!)"
        self._name = re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])")
        self.text = cache(self._clean)

    def recordings(self) -> list[Recording]:
        @cache
        def clean(part: bytes) -> bytes:
            return compress(msgspec.msgpack.encode(map_texts(_opened(part), self.text)))

        def clean_question(json: str) -> str:
            question, arguments = msgspec.json.decode(json)
            return msgspec.json.encode([question, map_texts(arguments, self.text)]).decode()

        return [
            replace(
                each,
                title=self.text(each.title),
                parts={name: clean(part) for name, part in each.parts.items()},
                answers={clean_question(key): clean(part) for key, part in each.answers.items()},
            )
            for each in self._recordings
        ]

    def _clean(self, text: str) -> str:
        if text in _own_code():
            return text
        text = _ADDRESS.sub("[address]", _DIRECTORY.sub("", text))
        return self._name.sub("[name]", text)

    def _collect(self, value: Any, texts: set[str]) -> None:
        if isinstance(value, str):
            if value not in _own_code():
                texts.add(value)
        elif isinstance(value, dict):
            self._collect(list(value.values()), texts)
        elif isinstance(value, list):
            # Arguments and attributes travel as pairs of a label and a value.
            if len(value) == 2 and all(isinstance(item, str) for item in value):
                self._names.update(value[1:] if _NAMING_KEY.fullmatch(value[0]) else ())
            for item in value:
                self._collect(item, texts)


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Keys are the names of our own fields, and stay."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    if isinstance(value, dict):
        # Plotly keeps arrays under "bdata" as base64, which can look like a path.
        return {k: v if k == "bdata" else map_texts(v, change) for k, v in value.items()}
    return value


def _opened(part: bytes) -> Any:
    return msgspec.msgpack.decode(gzip.decompress(part))


@cache
def _own_code() -> set[str]:
    """A view may send one of our bundles as an answer."""
    return {path.read_text(encoding="utf-8") for path in STATIC.glob("*.js")}
