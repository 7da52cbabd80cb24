"""Streams the events of a Chrome-format trace, a piece at a time.

A piece starts at a known boundary between events and is cut at a likely one. The cut may lie
inside a string or an argument, so only a successful parse confirms it. A piece that fails is
halved until one event is left, which goes to `json_repair`.
"""

import re
from collections.abc import Callable, Iterator

from npulens.errors import InputError
from npulens.readers.json_cursor import Cursor
from npulens.readers.json_events import Event, parse_events
from npulens.readers.json_faults import Faults
from npulens.readers.json_nesting import check_nesting
from npulens.readers.json_repair import Repairs

# Small enough that the events of a piece stay in the processor's cache.
PIECE_BYTES = 128 << 10
MAX_HEADER_BYTES = 64 << 20

_BARE_ARRAY = re.compile(rb'(?s)(?:\xef\xbb\xbf)?\s*\[\s*(?=[{\]]|$|.*?"ph")')
_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_EVENTS_KEY = re.compile(rb'"traceEvents"\s*:\s*\[\s*')
_LIKELY_CUT = re.compile(rb"\}\s*,\s*(?=\{)")
_BETWEEN_EVENTS = re.compile(rb"[\s,]*")


class EventStream:
    """Iterate for lists of events. Afterwards `envelope` holds the text around the event array."""

    def __init__(self, read: Callable[[int], bytes], piece_bytes: int = PIECE_BYTES) -> None:
        self.envelope = b""
        self.faults = Faults()
        self._piece_bytes = piece_bytes
        self._cursor = Cursor(read, piece_bytes)
        self._repairs = Repairs(self._cursor, self.faults)

    @property
    def offset(self) -> int:
        return self._cursor.offset

    def __iter__(self) -> Iterator[list[Event]]:
        self._open_array()
        size = self._piece_bytes
        while text := self._after_separators(size):
            if text.startswith(b"]"):
                if self._close_array():
                    return
                continue
            if (cut := _last_likely_cut(text)) is None:
                yield self._repairs.take_one()
            elif (events := self._take(text[:cut])) is not None:
                yield events
            else:
                size = max(cut // 2, 1)
                continue
            size = min(size * 2, self._piece_bytes)
        self.faults.cut_off_at = self.offset

    def _take(self, piece: bytes) -> list[Event] | None:
        if (events := parse_events(piece)) is None:
            return self._repairs.take_with_commas(piece)
        self._cursor.advance(len(piece))
        return events

    def _after_separators(self, size: int) -> bytes:
        comma_at = None
        while gap := self._cursor.skip(_BETWEEN_EVENTS):
            if b"," in gap:
                comma_at = self.offset - len(gap) + gap.index(b",")
        text = self._cursor.peek(size)
        if comma_at is not None and text.startswith(b"]"):
            self.faults.repaired.append(comma_at)
        return text

    def _open_array(self) -> None:
        for text in self._cursor.growing_views(MAX_HEADER_BYTES):
            if not text.strip():
                continue
            is_object = _OBJECT.match(text)
            if opening := _EVENTS_KEY.search(text) if is_object else _BARE_ARRAY.match(text):
                self.envelope = text[: opening.end()]
                self._cursor.advance(opening.end())
                return
            if not is_object:
                raise InputError("it is not a JSON list of trace events in UTF-8")
        if len(text) == MAX_HEADER_BYTES:
            raise InputError(f"no events start within the limit of {MAX_HEADER_BYTES >> 20} MiB")
        raise InputError('it has no "traceEvents" list' if text.strip() else "it is empty")

    def _close_array(self) -> bool:
        """Take the text from a closing bracket on, unless the bracket is a stray one."""
        rest = self._cursor.peek(MAX_HEADER_BYTES)
        check_nesting(self.envelope, "before the events")
        check_nesting(rest, f"from byte {self.offset:,}")
        envelope = self._repairs.with_plain_numbers(self.envelope + rest)
        if self._repairs.passes_stray_bracket(envelope, rest):
            return False
        self.envelope = envelope
        return True


def _last_likely_cut(text: bytes) -> int | None:
    brace = len(text)
    while (brace := text.rfind(b"}", 0, brace)) >= 0:
        if _LIKELY_CUT.match(text, brace):
            return brace + 1
    return None
