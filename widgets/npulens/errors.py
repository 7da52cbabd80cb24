"""The one exception that bad input raises, and text that is safe to print."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LONE_SURROGATES = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")


def printable(text: str) -> str:
    """Names from a profile or a path may steer a terminal, or not be Unicode at all."""
    # Python keeps the bytes of a path that its locale cannot decode as surrogates.
    as_stored = _LONE_SURROGATES.sub("\ufffd", text).encode(errors="surrogateescape")
    return _CONTROLS.sub("\ufffd", as_stored.decode(errors="replace"))


class InputError(ValueError):
    """A file or argument cannot be used. The message names it, the cause and what to do."""

    def __str__(self) -> str:
        return printable(super().__str__())


@contextmanager
def input_errors(path: object) -> Iterator[None]:
    """Turns the system's refusal to read `path`, or a file below it, into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
