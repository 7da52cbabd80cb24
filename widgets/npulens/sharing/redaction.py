"""Takes private text out of everything that a page embeds."""

import gzip
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import msgspec

from npulens.bundles import STATIC
from npulens.sharing.parts import compress
from npulens.sharing.private_text import Scrubber, is_naming, names_in, own_names
from npulens.sharing.recording import Recording

# Base64 can look like a path. Plotly keeps arrays under "bdata".
_ENCODED_KEYS = {"bdata", "image/png", "image/jpeg", "image/gif", "application/pdf"}


class Redactor:
    """Learns names from the content and from this machine, then removes them wherever they are.

    `prose` is any other content, as JSON would hold it, that `clean` will be given.
    """

    def __init__(self, recordings: Sequence[Recording], prose: object = None) -> None:
        self._recordings = recordings
        texts, names = set[str](), own_names()
        texts.update(each.title for each in recordings)
        _collect(prose, texts, names)
        for part in {part for each in recordings for part in each.all_parts()}:
            _collect(_opened(part), texts, names)
        # A view may send one of our bundles as an answer.
        code = {path.read_text(encoding="utf-8") for path in STATIC.glob("*.js")}
        scrub = Scrubber(names.union(*map(names_in, texts - code)))
        self._scrub = cache(lambda text: text if text in code else scrub(text))

    def clean(self, value: Any) -> Any:
        return _map_texts(value, self._scrub)

    def recordings(self) -> list[Recording]:
        @cache
        def clean_part(part: bytes) -> bytes:
            return compress(msgspec.msgpack.encode(self.clean(_opened(part))))

        def clean_key(json: str) -> str:
            question, arguments = msgspec.json.decode(json)
            return msgspec.json.encode([question, self.clean(arguments)]).decode()

        return [
            replace(
                each,
                title=self.clean(each.title),
                parts={name: clean_part(part) for name, part in each.parts.items()},
                answers={clean_key(key): clean_part(part) for key, part in each.answers.items()},
            )
            for each in self._recordings
        ]


def _collect(value: Any, texts: set[str], names: set[str]) -> None:
    if isinstance(value, str):
        texts.add(value)
    elif isinstance(value, dict):
        for item in value.values():
            _collect(item, texts, names)
    elif isinstance(value, list):
        for item in value:
            # Arguments and attributes travel as a list of pairs of a label and a value.
            match item:
                case [str(label), str(name)] if is_naming(label):
                    names.add(name)
            _collect(item, texts, names)


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Keys are the names of our own fields, and stay."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    if isinstance(value, dict):
        return {
            key: item if key in _ENCODED_KEYS else _map_texts(item, change)
            for key, item in value.items()
        }
    return value


def _opened(part: bytes) -> Any:
    return msgspec.msgpack.decode(gzip.decompress(part))
