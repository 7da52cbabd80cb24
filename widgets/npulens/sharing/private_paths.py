"""Finds the directories in a text, and tells them from op names that have slashes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

FOLDER_MARK = "[folder]"

_NAME = r"[\w.+@~%$=-]+"
_SLASH = r"(?:/+|\\+)"
_ROOT = rf"(?:(?:file:|~[\w.-]*|\.\.?)?/+|[A-Za-z]:{_SLASH}|\\\\)"
_FILE = (
    rf"{_NAME}\.(?:py[cix]?|ipynb|cc?|cpp|cuh?|h|hpp|so|json|csv|db|ini|txt|pbtxt|pb|onnx|om|log|"
    r"gz|ya?ml|sh|pt|pth|bin|ckpt|safetensors|html)\b"
)
# A folder's name, where a slash after it shows how far it goes. Runs are named like "lr=1,bs(2)".
_FOLDER = rf"{_NAME}(?:[,#()\[\]{{}}]+{_NAME})*[)\]}}]?"
# After a line break as `repr` spells it, or after a compiler's flag.
_GLUED = r"(?:(?<=\\[nrt])|(?<=-[IL]))(?=/)"
# Not the middle of a path, a closing tag, a URL or an embedded image.
_START = rf"(?:{_GLUED}|(?<![\w.+@~%$/\\<)\]}}-])(?<!base64,)(?<!https:)(?<!http:))"
# In a stack frame, any character can be in a folder's name.
_FRAME_DIRECTORY = re.compile(
    rf"(?:^|(?<=[;\n])){_ROOT}(?![/\\])[^;\n]*[/\\](?={_FILE}(?:\(\d+\)|:\d+))"
)
_WORK_ROOT = (
    r"(?:/(?:home|data|mnt|media|[Uu]sers|root|work|workspace|scratch|srv|opt|nfs|gpfs|lustre|tmp|"
    r"public|shared?|cache|storage|datasets?|export|raid|ssd|nvme|efs|sfs(?:_turbo)?)\d*"
    r"|~(?:[a-z][\w.-]*)?|[A-Z]:|\.\.?(?=/))"
)
# A folder where people keep their work, whose last name may be a person's too. Chinese puts no
# space before it.
_WORK_FOLDER = re.compile(
    rf"(?:{_START}|(?<=[^\x00-\x7f])){_WORK_ROOT}{_SLASH}"
    rf"(?:(?!{_FILE} ){_FOLDER}(?: (?!~){_FOLDER}){{0,2}}{_SLASH})*"
    rf"(?:(?P<file>{_FILE})|{_NAME})/?"
)
# Only the file at the end can confirm that many spaces belong to the path.
_FILE_DIRECTORY = re.compile(
    rf"{_START}{_ROOT}(?:{_FOLDER}(?: \(?{_FOLDER}){{0,3}}{_SLASH})*(?={_FILE})"
)
_OTHER_DIRECTORY = re.compile(rf"{_START}{_ROOT}(?:{_FOLDER}{_SLASH})+")
# A call, as in `x/np.log(2)`, is no file.
_BEFORE_FILE = re.compile(rf"{_START}(?:{_NAME}{_SLASH})+(?={_FILE}(?!\((?!\d+\):)))")
_IMAGE = re.compile(r"(?i)\.(?:png|jpe?g|gif|svg)$")
# A relative path with no file at its end. Units, choices and divisions look the same.
_RELATIVE = re.compile(
    rf"(?:{_START}|(?<=[^\x00-\x7f]))(?P<label>[\w.-]+=)?"
    rf"(?P<path>(?P<first>[\w.+@-]+)(?:{_SLASH}(?!\.(?![\w./])){_NAME})*(?P<end>/(?![\w(*/>]))?)"
)
_USUAL_FOLDERS = re.compile(
    r"(?i)(?:run|data|dataset|log|output|result|prof|profile|profiling|trace|job|exp|experiment|"
    r"ckpt|checkpoint|work|workspace|project|home|user|tmp)s?(?:[_-]?(?:dir|data)|\d+)?"
)
_PLACE = "(?:dir|directory|folder|path)"
_FOLDER_LABEL = re.compile(rf"""(?i)(?:{_PLACE}["']? ?[:=] ?|--[\w-]*{_PLACE} )["']?$""")
_LONGEST_LABEL = 40
# A second part that is no number, as it is in `result/1e6`.
_SECOND_PART = re.compile(r"[/\\](?![\d._]+(?:e\d+)?$).")
_SLASHED = re.compile(r"([\w.:/+-]*/[\w.:/+-]*[\w/])")


class Directories:
    """`op_names` are those of kernels and graph nodes. Relative paths start in `base`."""

    def __init__(self, op_names: Iterable[str] = (), base: Path | None = None) -> None:
        self.removed: set[str] = set()
        self._scopes = {
            scope
            for name in op_names
            if not _WORK_FOLDER.match(name) and not re.search(f"{_FILE}$", name)
            for scope in accumulate(name.split("/"), "{}/{}".format)
        }
        self._folders: set[str] = set()
        with suppress(OSError):
            self._folders = {each.name for each in (base or Path()).iterdir() if each.is_dir()}

    def remove(self, text: str) -> str:
        if "/" not in text and "\\" not in text:
            return text
        kept, start = [], 0
        for found in _SLASHED.finditer(text) if self._scopes else ():
            if re.sub(r":\d*$", "", found[0]) in self._scopes:
                kept += [self._remove(text[start : found.start()]), found[0]]
                start = found.end()
        return "".join([*kept, self._remove(text[start:])])

    def _remove(self, text: str) -> str:
        text = _FILE_DIRECTORY.sub(self._drop, _FRAME_DIRECTORY.sub(self._drop, text))
        text = _WORK_FOLDER.sub(lambda path: self._drop(path, path["file"] or FOLDER_MARK), text)
        text = _BEFORE_FILE.sub(self._drop, text)
        return _OTHER_DIRECTORY.sub(self._drop, _RELATIVE.sub(self._drop_if_folder, text))

    def _drop(self, found: re.Match[str], rest: str = "") -> str:
        self.removed.add(found[0].removesuffix(rest))
        return rest

    def _drop_if_folder(self, found: re.Match[str]) -> str:
        path, start = found["path"], found.start("path")
        # Chinese puts no space before a path.
        prose, first = re.findall(r"^(.*[^\x00-\x7f](?=.))?(.*)", found["first"])[0]
        before = found.string[max(start - _LONGEST_LABEL, 0) : start]
        is_folder = _SECOND_PART.search(path) and (
            found["end"]
            or {first, found["first"]} & self._folders
            or _USUAL_FOLDERS.fullmatch(first)
            or _FOLDER_LABEL.search(before)
        )
        # The page embeds an image of a notebook's prose, and must find it first.
        if not is_folder or (before.endswith("](") and _IMAGE.search(path)):
            return found[0]
        self.removed.add(path)
        return f"{found['label'] or ''}{prose if first.isascii() else ''}{FOLDER_MARK}"
