"""Protobuf's text format, read without a schema.

Every CANN release adds fields and enum names. The protobuf library refuses an enum name that its
schema lacks, so it would refuse every dump newer than this package.
"""

import re
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from npulens.errors import InputError

# Lazy, because a repeated group would need memory for every escape in a string of weights.
_STRING = rb"""".*?(?<!\\)(?:\\\\)*"|'.*?(?<!\\)(?:\\\\)*'"""
_WORD = rb"[-+\w.]+"
_TOKEN = re.compile(
    rb"[\s,;]*(?:(\w+)\s*(?::?\s*([{<])|:\s*(?:(%b)|(%b)|(\[)))|([}>])|(%b)|(%b)|(\])|#.*|(\S)|\Z)"
    % (_STRING, _WORD, _STRING, _WORD)
)
_OPEN, _NAMED_STRING, _NAMED_WORD, _LIST, _CLOSE, _MORE_STRING, _MORE_WORD, _LIST_END, _OTHER = (
    range(2, 11)
)
_DEEPEST = 100
_Value = TypeVar("_Value")


class Message(dict[str, list[Any]]):
    """Each field's values in order: bytes for a string, str for any other scalar, or a Message."""

    __slots__ = ()

    def one(self, name: str, default: Any = None) -> Any:
        """Writers leave out a field that is zero, false or empty."""
        return self[name][-1] if self.get(name) else default

    def child(self, name: str) -> "Message":
        return (self.each(name, Message) or [Message()])[-1]

    def each(self, name: str, kind: type[_Value]) -> list[_Value]:
        values = self.get(name, [])
        for value in values:
            if not isinstance(value, kind):
                raise InputError(f"field {name!r} is not {'text' if kind is bytes else 'a block'}")
        return values

    def text(self, name: str) -> str:
        return (self.each(name, bytes) or [b""])[-1].decode(errors="replace")

    def texts(self, name: str) -> tuple[str, ...]:
        return tuple(value.decode(errors="replace") for value in self.each(name, bytes))

    def integers(self, name: str) -> tuple[int, ...]:
        return tuple(map(int, self.get(name, ())))

    def entries(self, name: str) -> dict[str, "Message"]:
        """A map field whose values are messages."""
        return {entry.text("key"): entry.child("value") for entry in self.get(name, ())}


def parse(data: bytes, readers: Mapping[str, Callable[[Message], object]] | None = None) -> Message:
    """The top-level message.

    A message in a field named in `readers` is replaced by that reader's result as soon as it
    closes, so that the tree of a large dump is never in memory whole.
    """
    readers = readers or {}
    message = Message()
    around: list[tuple[Message, str, int]] = []
    values: list[Any] = []
    in_list = False
    for token in _TOKEN.finditer(data):
        kind = token.lastindex
        try:
            if kind == _OPEN and len(around) < _DEEPEST:
                around.append((message, token[1].decode(), token.start(1)))
                message = Message()
            elif kind == _CLOSE and around:
                inner = message
                message, name, _ = around.pop()
                message.setdefault(name, []).append(
                    readers[name](inner) if name in readers else inner
                )
            elif kind == _NAMED_STRING:
                values = message.setdefault(token[1].decode(), [])
                values.append(_unquote(token[kind]))
            elif kind == _NAMED_WORD:
                message.setdefault(token[1].decode(), []).append(token[kind].decode())
            elif kind == _LIST:
                values, in_list = message.setdefault(token[1].decode(), []), True
            elif kind == _LIST_END and in_list:
                in_list = False
            elif kind == _MORE_WORD and in_list:
                values.append(token[kind].decode())
            elif kind == _MORE_STRING and in_list:
                values.append(_unquote(token[kind]))
            elif kind == _MORE_STRING and values:
                values[-1] += _unquote(token[kind])
            elif kind is not None:
                raise InputError(_unexpected(data, token.start(kind)))
        except (ValueError, TypeError, AttributeError, LookupError, OverflowError) as error:
            place = f"line {_line(data, token.end()):,}"
            if isinstance(error, InputError):
                raise InputError(f"{place}: {error}") from None
            raise InputError(
                f"{place}: the block that ends here has a bad value ({error})"
            ) from error
    if around:
        _, name, start = around[-1]
        raise InputError(
            f"line {_line(data, len(data.rstrip())):,}: the file is cut off inside the "
            f"{name!r} that starts on line {_line(data, start):,}"
        )
    return message


def _unquote(quoted: bytes) -> bytes:
    body = quoted[1:-1]
    return body.decode("unicode_escape").encode("latin-1") if b"\\" in body else body


def _line(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1


def _unexpected(data: bytes, offset: int) -> str:
    if b"\n" not in data[offset:].rstrip():
        return "the file is cut off, or has stray text at its end"
    found = data[offset : offset + 40].splitlines()[0].decode(errors="replace")
    return f"{found!r} is not protobuf text"


def readable(value: bytes) -> str:
    """A string attribute. Compiled kernels and weights are stored in them too, and are not kept."""
    if re.search(rb"[\x00-\x08\x0e-\x1f]", value):
        return f"<{len(value):,} bytes>"
    # Many nodes repeat one long text, such as a kernel's compile information.
    return sys.intern(value.decode(errors="replace"))


# The scalar fields that GE's AttrDef and TensorFlow's AttrValue share.
SCALARS: dict[str, Callable[[Any], object]] = {
    "s": readable,
    "bt": readable,
    "i": int,
    "f": float,
    "b": lambda value: value in (True, "true", "True", "t", "1"),
}
