"""Takes private text out of everything that a page embeds."""

import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePath
from typing import Any, TypeAlias

import msgspec

from npulens.bundles import STATIC
from npulens.errors import InputError
from npulens.sharing.parts import compress
from npulens.sharing.private_names import is_naming, names_in, own_names, own_words
from npulens.sharing.private_text import Scrubber, versions_in
from npulens.sharing.recording import Recording

# False, True, or the words to remove as well.
Redact: TypeAlias = bool | str | Iterable[str]

# Base64 can look like a path. Plotly keeps arrays under "bdata".
_ENCODED_KEYS = {"bdata", "image/png", "image/jpeg", "image/gif", "application/pdf"}
_MIME_TYPE = re.compile(r"(?:text|image|application)/[\w.+-]+")


def words_of(redact: Redact | None) -> list[str] | None:
    """The user's own words, or None if nothing is to be removed."""
    if not isinstance(redact, Iterable):
        return [] if redact else None
    words = [redact] if isinstance(redact, str) else list(redact)
    for word in words:
        if not isinstance(word, str) or not re.search(r"\w", word):
            raise InputError(f"redact takes True, or the words to remove, and {word!r} is no word.")
    return [word.strip() for word in words]


class Redactor:
    """Learns names from the content and from this machine, then removes them wherever they are.

    `prose` is any other content, as JSON would hold it, that `clean` will be given. `notebook` is
    the path of the notebook that it comes from.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        words: Iterable[str] = (),
        prose: object = None,
        notebook: Path | None = None,
    ) -> None:
        self._recordings = recordings
        sources = {source for each in recordings for source in each.sources}
        sources |= {str(notebook)} if notebook else set()
        texts, labelled = {*sources, *(each.title for each in recordings)}, set[tuple[str, str]]()
        _collect(prose, texts, labelled)
        for part in {part for each in recordings for part in each.all_parts()}:
            _collect(_opened(part), texts, labelled)
        # A view may send one of our bundles as an answer.
        self._code = {path.read_text(encoding="utf-8") for path in STATIC.glob("*.js")}
        texts -= self._code
        names = own_names().union(*map(names_in, texts))
        texts.update(f"{label} {text}" for label, text in labelled if "version" in label.lower())
        self._scrubber = Scrubber(
            names | {text for label, text in labelled if is_naming(label)},
            runs=(PurePath(source).name for source in sources),
            words=words,
            versions=set[str]().union(*map(versions_in, texts)),
            op_names=(name for each in recordings for name in each.op_names),
            base=notebook and notebook.parent,
        )
        self._text, self._title = cache(self._scrub), cache(self._scrub_title)

    def report(self, *, with_names: bool) -> str:
        return self._scrubber.report(with_names=with_names)

    def title(self, text: str) -> str:
        return self._title(text)

    def clean(self, value: Any) -> Any:
        match value:
            case str():
                return self._text(value)
            case [str(label), str(text)]:
                return [self._text(label), self._labelled(label, text)]
            case list():
                return list(map(self.clean, value))
            case dict():
                return dict(self._items(value))
        return value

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
                title=self.title(each.title),
                parts={name: clean_part(part) for name, part in each.parts.items()},
                answers={clean_key(key): clean_part(part) for key, part in each.answers.items()},
            )
            for each in self._recordings
        ]

    def _scrub(self, text: str) -> str:
        # The page's code acts on words such as "slice", even if a user has that name.
        return text if text in self._code or text in _page_words() else self._scrubber(text)

    def _scrub_title(self, text: str) -> str:
        return self._text(self._scrubber.run_removed(text))

    def _labelled(self, label: str, text: str) -> str:
        if label == "name":
            return self._title(text)
        return self._scrubber(text) if is_naming(label) else self._text(text)

    def _items(self, fields: dict[Any, Any]) -> Iterator[tuple[Any, Any]]:
        """Most keys are our own, but a marker's name or a group's is a key too."""
        used = set()
        for key, item in fields.items():
            clean_key = key
            if isinstance(key, str) and key not in own_words() and not _MIME_TYPE.fullmatch(key):
                clean_key = self._text(key)
                while clean_key in used:
                    clean_key += "'"
                used.add(clean_key)
            if key in _ENCODED_KEYS:
                yield key, item
            elif isinstance(item, str):
                yield clean_key, self._labelled(str(key), item)
            else:
                yield clean_key, self.clean(item)


@cache
def _page_words() -> frozenset[str]:
    return frozenset(re.findall(r"[a-z_]{3,}", (STATIC / "page.js").read_text(encoding="utf-8")))


def _collect(value: Any, texts: set[str], labelled: set[tuple[str, str]]) -> None:
    """Arguments and attributes travel as lists of pairs of a label and a value."""
    if isinstance(value, str):
        texts.add(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            # Our own fields called "host" are about the CPU's side of a profile.
            if (
                isinstance(key, str)
                and isinstance(item, str)
                and key != "host"
                and _is_telling(key)
            ):
                labelled.add((key, item))
            if key not in _ENCODED_KEYS:
                _collect(key, texts, labelled)
                _collect(item, texts, labelled)
    elif isinstance(value, list):
        for item in value:
            match item:
                case [str(label), str(text) | {"text": str(text)}] if _is_telling(label):
                    labelled.add((label, text))
            _collect(item, texts, labelled)


@cache
def _is_telling(label: str) -> bool:
    return is_naming(label) or "version" in label.lower()


def _opened(part: bytes) -> Any:
    return msgspec.msgpack.decode(gzip.decompress(part))
