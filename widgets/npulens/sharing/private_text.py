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
# Not the middle of a path, a closing tag, a URL or an embedded image.
_START = r"(?<![\w.+@~%$/\\<)\]}-])(?<!base64,)(?<!https:)(?<!http:)"
_END = r"""$|[\n"'<,;:]| (?![^\s/]+(?: [^\s/]+){0,2}/)"""
# In a stack frame, any character can be in a folder's name.
_FRAME_DIRECTORY = re.compile(rf"(?:^|(?<=[;\n])){_ROOT}[^;\n]*[/\\](?={_FILE}(?:\(\d+\)|:\d+))")
_DIRECTORY_FORMS = (
    # Only the file at the end can confirm that a space belongs to the path.
    rf"{_START}{_ROOT}(?:{_NAME}(?: \(?{_NAME}\)?){{0,3}}{_SLASH})*(?={_FILE})",
    rf"{_START}{_ROOT}(?:{_NAME}{_SLASH})+",
    # Kernels and graph nodes are named like relative paths, so those count only before a file.
    rf"{_START}(?:{_NAME}{_SLASH})+(?={_FILE})",
)
_DIRECTORY = re.compile("|".join(_DIRECTORY_FORMS))
# A folder where people keep their work, whose last name may be a person's too.
_WORK_FOLDER = re.compile(
    rf"{_START}/(?:home|data|mnt|Users|users|root|work|workspace|scratch|nfs|tmp)\d*"
    rf"(?:/(?!{_FILE}){_NAME})+/?(?={_END})"
)
_ADDRESS = re.compile(r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)")
_NAME_FORMS = (
    re.compile(rf"[/\\](?:home\d*|[Uu]sers){_SLASH}([\w.@-]+)"),
    re.compile(r"\b(?:tcp|ssh|hdfs)://([\w.@-]+)"),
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
    return {name for form in _NAME_FORMS for name in form.findall(text)}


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
        text = _WORK_FOLDER.sub("[folder]", _FRAME_DIRECTORY.sub("", text))
        text = _DIRECTORY.sub("", text)
        return self._name.sub("[name]", _ADDRESS.sub("[address]", text))
