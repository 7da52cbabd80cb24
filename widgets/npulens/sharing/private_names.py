"""Learns the names of users, hosts and runs, and finds them however they are written."""

import getpass
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from npulens.bundles import STATIC

_DOMAIN = r"(?:\.[\w-]+)*\.(?:com|cn|org|net|edu|io|local|internal)(?![\w(])"
_NAME_FORMS = (
    re.compile(r"[/\\](?:home\d*|[Uu]sers)[/\\]+([\w.@-]+)(?![\w.@…-])"),
    re.compile(r"\b(?:tcp|ssh|hdfs)://(?:([\w.-]+)@)?([\w.-]+)"),
    # A shell's prompt, a place that scp copies from, or a mail address.
    re.compile(r"(?<![\w.-])([\w.-]+)@([\w.-]+):[/~]", re.ASCII),
    re.compile(rf"(?<![\w.-])([\w.-]+)@([\w-]+{_DOMAIN})", re.ASCII),
    # Printed settings, and arguments that hold a dictionary.
    re.compile(r"""(?i)\b(?:host[ _]?name|user(?:[ _]?name)?)["']? ?[:=] ?["']([\w.@-]+)"""),
    re.compile(r"\b(?:HOSTNAME|USER|LOGNAME|MASTER_ADDR)=([\w.@-]+)", re.ASCII),
    # Both profilers name a capture after its host and process.
    re.compile(
        r"(?<![\w.-])([\w.-]+?)_\d+(?:_\d{14,}_ascend_(?:pt|ms)|\.\d+\.pt\.trace)", re.ASCII
    ),
)
_NAMING_LABEL = re.compile(r"(?i)(?:host|user|machine|log)(?:[ _-]?name)|host|user|login|owner")
# These identify nobody, and profiles use them for other things.
_COMMON = re.compile(
    r"(?i).?|[\d.]+|root|user|admin|test|data|work|host|device|runtime|other|compute|localhost|"
    r"ascend|npu|cuda|torch|python|model|true|false|none|master|main|node|(?:rank|worker)[_-]?\d*"
)
_SUFFIXES = re.compile(r"(?:\.(?:pt|trace|json|csv|db|gz|zip|ipynb))+$")
_SEPARATOR = r"[-_. ]"
# Not \w: Chinese runs up to a name with no space, and so does an underscore.
_LETTER = "[A-Za-z\u00c0-\u024f]"
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=\\u[\da-f]{4})|(?<=%[\dA-F]{2})"
_HUMP = "(?-i:(?<=[a-z])(?=[A-Z]))"
# Shorter names are often parts of other words, as `max` is of `ReduceMax`.
_LETTERS_AT_A_HUMP, _LETTERS_ANYWHERE = 4, 6


def own_names() -> set[str]:
    names = {socket.gethostname()}
    # A container's user often has no name, and the current folder may be gone.
    with suppress(KeyError, OSError):
        names.add(getpass.getuser())
    with suppress(OSError):
        names |= names_in(str(Path.cwd()))
    return names


def names_in(text: str) -> set[str]:
    """The users and hosts that a text gives away."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", text)
    found = (match for form in _NAME_FORMS for match in form.finditer(plain))
    return {name.rstrip(".") for match in found for name in match.groups() if name}


def is_naming(label: str) -> bool:
    """Whether the value under this label is a user or a host."""
    return bool(_NAMING_LABEL.fullmatch(label))


@cache
def own_words() -> frozenset[str]:
    """The package's vocabulary: plain English, the terms of profiling, and its fields' names."""
    files = (path for path in STATIC.parent.rglob("*") if path.suffix in (".py", ".toml"))
    return frozenset(re.findall(r"\w+", " ".join(path.read_text("utf-8") for path in files)))


@cache
def _lower_words() -> frozenset[str]:
    return frozenset(re.findall("[a-z]+", " ".join(own_words()).lower()))


def _is_ordinary(name: str) -> bool:
    return set(re.findall(r"[^\W\d_]+", name.lower())) <= _lower_words()


def telling_names(names: Iterable[str]) -> set[str]:
    """Those that identify someone, with each host's short form."""
    whole = {name for name in names if not _COMMON.fullmatch(name)}
    short = {name.partition(".")[0] for name in whole}
    return whole | {
        name for name in short if not (_COMMON.fullmatch(name) or name.lower() in _lower_words())
    }


def telling_runs(names: Iterable[str]) -> set[str]:
    """A folder called `after` or `rank_0` tells nothing, and those words have other uses."""
    stems = (_SUFFIXES.sub("", name) for name in names)
    return {stem for stem in stems if not _is_ordinary(stem)}


class Finder:
    """Finds names in any letter case, with any separators, and cut short by an ellipsis."""

    def __init__(self, names: Iterable[str], *, within_words: bool = True) -> None:
        self.found: set[str] = set()
        self._names = sorted(names, key=lambda name: (-len(name), name))
        self._each = [re.compile(_pattern(name, within_words), re.I) for name in self._names]
        # A plain search first, since most texts hold no name and the patterns are slow.
        starts = {re.split(_SEPARATOR, name)[0][:_LETTERS_AT_A_HUMP] for name in self._names}
        self._hint = re.compile("|".join(map(re.escape, starts)) or "(?!)", re.I)

    def replace(self, text: str, mark: str) -> str:
        if not self._hint.search(text):
            return text
        for name, pattern in zip(self._names, self._each, strict=True):
            text, count = pattern.subn(mark, text)
            if count:
                self.found.add(name)
        return text


def _pattern(name: str, within_words: bool) -> str:
    is_ordinary = _is_ordinary(name)
    spelt = f"{_SEPARATOR}?".join(map(re.escape, re.split(f"{_SEPARATOR}+", name)))
    spelt = re.escape(name) if is_ordinary else spelt
    cuts = [re.escape(name[:size]) for size in range(_LETTERS_AT_A_HUMP, len(name))]
    hump = f"|{_HUMP}" * (len(name) >= _LETTERS_AT_A_HUMP and not is_ordinary)
    is_unmistakable = within_words and len(name) >= _LETTERS_ANYWHERE and not is_ordinary

    def edge(character: str, unless_beside: str) -> str:
        if character.isdecimal():
            return unless_beside.format(r"\d")
        is_free = is_unmistakable or not re.match(_LETTER, character)
        return "" if is_free else unless_beside.format(_LETTER) + hump

    start = f"(?<!aten::)(?:{edge(name[0], '(?<!{})')}|{_AFTER_ESCAPE})"
    whole = f"{spelt}(?:{_DOMAIN}|{edge(name[-1], '(?!{})')})"
    cut = f"|(?:{'|'.join(cuts)})(?=…)" * bool(cuts and not is_ordinary)
    # Not the marks that stand for what is already removed.
    return rf"(?!(?<=\[)(?:name|run|folder|address)\]){start}(?:{whole}{cut})"
