"""Removes directories, addresses and names from a text, and keeps count of them."""

import base64
import ipaddress
import re
from collections.abc import Iterable
from pathlib import Path

from npulens.model.notes import counted
from npulens.sharing.private_names import Finder, telling_names, telling_runs
from npulens.sharing.private_paths import Directories

NAME_MARK, RUN_MARK = "[name]", "[run]"

# A colour's last letter would join the word after it, and base64 can look like anything.
_NOT_TEXT = re.compile(r"(\x1b\[[\d;]*m|data:[\w/+.-]+;base64,[\w+/=]+)")
_SVG = "data:image/svg+xml;base64,"
_FOUR_NUMBERS = r"(?:\d{1,3}\.){3}\d{1,3}"
# HCCL names a group after an address and, behind a percent sign, the network that it is on.
_ADDRESS = re.compile(
    rf"((?<![\d.]){_FOUR_NUMBERS}(?!\.?\d)"
    r"|(?<![\w:])[\da-f]{1,4}(?:::?[\da-f]{1,4}){3,7}(?![\w:]))(?:%[a-z][a-z\d.-]*)?",
    re.ASCII | re.IGNORECASE,
)
_VERSION_LABEL = (
    r"(?i:cann|version(?: is)?|driver|firmware|toolkit|torch_npu|mindspore|hdk|版本[号为是]{0,2})"
)
_VERSION = re.compile(
    rf"""(?:{_VERSION_LABEL}["' :=\uff1a/_-]{{0,4}}|\b[vV]|[a-z]==)({_FOUR_NUMBERS})"""
)


def versions_in(text: str) -> set[str]:
    """Only the words before it tell a version such as 8.3.0.1 from an address."""
    return set(_VERSION.findall(text))


class Scrubber:
    """`names` are users and hosts, `runs` the names of captures and jobs, `words` the user's own.

    `versions` and `op_names` look like addresses and paths, and stay.
    """

    def __init__(
        self,
        names: Iterable[str],
        *,
        runs: Iterable[str] = (),
        words: Iterable[str] = (),
        versions: Iterable[str] = (),
        op_names: Iterable[str] = (),
        base: Path | None = None,
    ) -> None:
        runs, self._words, self._versions = set(runs), set(words), set(versions)
        self._names = Finder(telling_names(names) | self._words)
        self._runs = Finder(telling_runs(runs), within_words=False)
        self._directories = Directories(op_names, base)
        self._addresses: set[str] = set()
        either = "|".join(map(re.escape, sorted(runs, key=len, reverse=True))) or "(?!)"
        self._in_title = re.compile(f"(?:^|(?<= vs ))(?:{either})(?=$|, rank| vs )")

    def __call__(self, text: str) -> str:
        pieces = _NOT_TEXT.split(text)
        pieces[::2], pieces[1::2] = map(self._scrub, pieces[::2]), map(self._embedded, pieces[1::2])
        return "".join(pieces)

    def run_removed(self, title: str) -> str:
        """In a title, a run's name goes even if it is an ordinary word."""
        self._runs.found.update(self._in_title.findall(title))
        return self._in_title.sub(RUN_MARK, title)

    def report(self, *, with_names: bool) -> str:
        """What has been removed so far. Only the person who saves may see the names."""
        names = sorted(self._names.found | self._runs.found, key=str.lower)
        listed = f" ({', '.join(names)})" if with_names and names else ""
        removed = (
            f"Removed {counted(len(names), 'name')}{listed}, "
            f"{counted(len(self._directories.removed), 'folder')} and "
            f"{counted(len(self._addresses), 'network address', 'network addresses')}."
        )
        unseen = sorted(self._words - self._names.found) if with_names else []
        return f"{removed} Not found: {', '.join(unseen)}." if unseen else removed

    def _scrub(self, text: str) -> str:
        # Noted first, since a name inside a directory goes with it.
        self._names.replace(text, NAME_MARK)
        text = _ADDRESS.sub(self._address, self._directories.remove(text))
        return self._names.replace(self._runs.replace(text, RUN_MARK), NAME_MARK)

    def _embedded(self, piece: str) -> str:
        if not piece.startswith(_SVG):
            return piece
        try:
            svg = base64.b64decode(piece.removeprefix(_SVG)).decode()
        except ValueError:
            return piece
        return _SVG + base64.b64encode(self(svg).encode()).decode()

    def _address(self, found: re.Match[str]) -> str:
        try:
            ipaddress.ip_address(found[1])
        except ValueError:
            return found[0]
        if found[1] in self._versions or found[1] in versions_in(found.string):
            return found[0]
        self._addresses.add(found[1])
        return "[address]"
