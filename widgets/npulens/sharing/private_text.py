"""Finds and removes directories, user names and host names in a text."""

import getpass
import re
import socket
from collections.abc import Iterable
from contextlib import suppress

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
    r"(?:/(?:home|data|mnt|media|[Uu]sers|root|work|workspace|scratch|srv|opt|nfs|gpfs|lustre|tmp)"
    r"\d*|~(?:[a-z][\w.-]*)?|[A-Z]:)"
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
_OTHER_DIRECTORY = re.compile(
    rf"{_START}{_ROOT}(?:{_FOLDER}{_SLASH})+"
    # Kernels and graph nodes are named like relative paths, so those count only before a file.
    # A call, as in `x/np.log(2)`, is none.
    rf"|{_START}(?:{_NAME}{_SLASH})+(?={_FILE}(?!\((?!\d+\):)))"
)
# Its last letter would otherwise join the word after it.
_TERMINAL_COLOR = re.compile(r"(\x1b\[[\d;]*m)")
_ADDRESS = re.compile(r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)")
_NAME_FORMS = (
    re.compile(rf"[/\\](?:home\d*|[Uu]sers){_SLASH}([\w.@-]+)"),
    re.compile(r"\b(?:tcp|ssh|hdfs)://([\w.@-]+)"),
    # A shell's prompt, or a place that scp copies from.
    re.compile(r"(?<![\w.-])([\w.-]+)@([\w.-]+):[/~]"),
    # Printed settings, and arguments that hold a dictionary.
    re.compile(r"""(?i)\b(?:host[ _]?name|user(?:[ _]?name)?)["']? ?[:=] ?["']([\w.@-]+)"""),
    re.compile(r"\b(?:HOSTNAME|USER|LOGNAME)=([\w.@-]+)"),
    # Both profilers name a capture after its host and process.
    re.compile(r"(?<![\w.-])([\w.-]+?)_\d+(?:_\d{14,}_ascend_(?:pt|ms)|\.\d+\.pt\.trace)"),
)
_NAMING_LABEL = re.compile(r"(?i)(?:host|user|machine)(?:[ _-]?name)?|login|owner")
# These identify nobody, and profiles use them for other things.
_COMMON = re.compile(
    r"(?i).?|[\d.]+|root|user|admin|test|data|work|host|device|runtime|other|compute|"
    r"ascend|npu|cuda|torch|python|model|true|false|none"
)


def own_names() -> set[str]:
    host = socket.gethostname()
    names = {host, host.partition(".")[0]}
    # A container's user often has no name.
    with suppress(KeyError, OSError):
        names.add(getpass.getuser())
    return names


def names_in(text: str) -> set[str]:
    """The users and hosts that a text gives away."""
    plain = _TERMINAL_COLOR.sub("", text)
    found = (match for form in _NAME_FORMS for match in form.finditer(plain))
    return {name for match in found for name in match.groups()}


def is_naming(label: str) -> bool:
    """Whether the value under this label is a user or a host."""
    return bool(_NAMING_LABEL.fullmatch(label))


class Scrubber:
    def __init__(self, names: Iterable[str]) -> None:
        private = sorted((name for name in names if not _COMMON.fullmatch(name)), key=len)
        either = "|".join(map(re.escape, reversed(private))) or "(?!)"
        # Unlike \b, this finds a name next to an underscore.
        self._name = re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])")

    def __call__(self, text: str) -> str:
        return "".join(map(self._scrub, _TERMINAL_COLOR.split(text)))

    def _scrub(self, text: str) -> str:
        if "/" in text or "\\" in text:
            text = _FILE_DIRECTORY.sub("", _FRAME_DIRECTORY.sub("", text))
            text = _WORK_FOLDER.sub(lambda path: path["file"] or "[folder]", text)
            text = _OTHER_DIRECTORY.sub("", text)
        return self._name.sub("[name]", _ADDRESS.sub("[address]", text))
