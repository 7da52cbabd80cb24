"""Streams the events of a Chrome-format trace, a piece at a time.

A piece starts at a known boundary between events and is cut at a likely one. The cut may lie
inside a string or an argument, so only a successful parse confirms it. A piece that fails is
halved until one event is left, which is then read alone, repaired or skipped.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal

import msgspec

from npulens.errors import InputError

PIECE_BYTES = 1 << 20
MAX_EVENT_BYTES = 16 << 20
MAX_HEADER_BYTES = 64 << 20

_BARE_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*(?=[{\]]|$)")
_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_EVENTS_KEY = re.compile(rb'"traceEvents"\s*:\s*\[\s*')
_LIKELY_CUT = re.compile(rb"\}\s*,\s*(?=\{)")
_BETWEEN_EVENTS = re.compile(rb"[\s,]*")
_EVENT_START = re.compile(rb'\{\s*"(?:ph|name|cat|pid|tid|ts|dur|id|bp|args)"\s*:')
_AFTER_LAST_EVENT = re.compile(rb'\}\s*(?=\]\s*(?:\}\s*$|,\s*"[^"]*"\s*:|$))')


class Event(msgspec.Struct, gc=False):
    """Numbers stay text, because times and flow ids overflow float64 and Int64."""

    ph: str | None = None
    name: str | None = None
    cat: str | None = None
    pid: msgspec.Raw = msgspec.Raw()
    tid: msgspec.Raw = msgspec.Raw()
    ts: msgspec.Raw = msgspec.Raw()
    dur: msgspec.Raw = msgspec.Raw()
    id: msgspec.Raw = msgspec.Raw()
    args: msgspec.Raw = msgspec.Raw()


_decode_events = msgspec.json.Decoder(list[Event]).decode
_encode = msgspec.json.Encoder(decimal_format="number").encode
_lenient = json.JSONDecoder(strict=False, parse_float=Decimal, parse_constant=lambda _: None)


@dataclass
class Faults:
    """Byte offsets, in the uncompressed text, of what was wrong with a file."""

    skipped: list[int] = field(default_factory=list)
    repaired: list[int] = field(default_factory=list)
    cut_off_at: int | None = None


class EventStream:
    """Iterate for lists of events. Afterwards `envelope` holds the text around the event array."""

    def __init__(self, read: Callable[[int], bytes], piece_bytes: int = PIECE_BYTES) -> None:
        self.envelope = b""
        self.faults = Faults()
        self._read = read
        self._piece_bytes = piece_bytes
        self._buffer = b""
        self._at = 0
        self._dropped_bytes = 0

    @property
    def offset(self) -> int:
        return self._dropped_bytes + self._at

    def __iter__(self) -> Iterator[list[Event]]:
        self._open_array()
        size = self._piece_bytes
        while text := self._skip_separators(size):
            if text.startswith(b"]"):
                self._at += 1
                self.envelope += self._peek(MAX_HEADER_BYTES)
                return
            cut = _last_likely_cut(text)
            if cut is not None and (events := _parse(text[:cut])) is None:
                size = max(cut // 2, 1)
                continue
            if cut is None:
                events = self._take_one()
            else:
                self._at += cut
            size = min(size * 2, self._piece_bytes)
            yield events or []
        self.faults.cut_off_at = self.offset

    def _peek(self, size: int) -> bytes:
        """The next `size` bytes, or all that are left."""
        while (missing := size - len(self._buffer) + self._at) > 0:
            more = self._read(max(missing, self._piece_bytes))
            if not more:
                break
            self._dropped_bytes += self._at
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return self._buffer[self._at : self._at + size]

    def _growing_views(self, limit: int) -> Iterator[bytes]:
        """Ever longer views from the current place, ending at the limit or the end of the file."""
        size = 1024
        while len(text := self._peek(min(size, limit))) == size < limit:
            yield text
            size *= 4
        yield text

    def _skip_separators(self, size: int) -> bytes:
        while (text := self._peek(size)) and (gap := _match_length(_BETWEEN_EVENTS, text)):
            self._at += gap
        return text

    def _open_array(self) -> None:
        for text in self._growing_views(MAX_HEADER_BYTES):
            if not text.strip():
                continue
            is_object = _OBJECT.match(text)
            if opening := _EVENTS_KEY.search(text) if is_object else _BARE_ARRAY.match(text):
                self.envelope = text[: opening.start()]
                self._at += opening.end()
                return
            if not is_object:
                raise InputError("it is not a JSON list of trace events")
        raise InputError('it has no "traceEvents" list' if text.strip() else "it is empty")

    def _take_one(self) -> list[Event]:
        offset = self.offset
        for text in self._growing_views(MAX_EVENT_BYTES):
            # Latin-1 keeps one character to a byte, so that positions are byte offsets.
            characters = text.decode("latin-1")
            try:
                length = _lenient.raw_decode(characters)[1]
            except json.JSONDecodeError as error:
                if _ran_out_of_text(error):
                    continue
                break
            except (RecursionError, ValueError):
                break
            self._at += length
            if events := _parse(text[:length]):
                return events
            repaired = _repair(text[:length])
            (self.faults.repaired if repaired else self.faults.skipped).append(offset)
            return repaired or []
        else:
            if len(text) == MAX_EVENT_BYTES:
                limit = f"{MAX_EVENT_BYTES >> 20} MiB"
                raise InputError(f"the event at byte {offset:,} is over the limit of {limit}")
        self.faults.skipped.append(offset)
        self._skip_damage()
        return []

    def _skip_damage(self) -> None:
        """Move to the next event, or to the end of the array."""
        while True:
            for text in self._growing_views(MAX_EVENT_BYTES):
                for cut in _LIKELY_CUT.finditer(text):
                    if _EVENT_START.match(text, cut.end()):
                        self._at += cut.end()
                        return
            if len(text) < MAX_EVENT_BYTES:
                endings = list(_AFTER_LAST_EVENT.finditer(text))
                self._at += endings[-1].end() if endings else len(text)
                return
            self._at += len(text)


def _match_length(pattern: re.Pattern[bytes], text: bytes) -> int:
    match = pattern.match(text)
    return match.end() if match else 0


def _ran_out_of_text(error: json.JSONDecodeError) -> bool:
    longest_token = len("-Infinity")
    return error.msg.startswith("Unterminated") or error.pos >= len(error.doc) - longest_token


def _last_likely_cut(text: bytes) -> int | None:
    brace = len(text)
    while (brace := text.rfind(b"}", 0, brace)) >= 0:
        if _LIKELY_CUT.match(text, brace):
            return brace + 1
    return None


def _parse(events: bytes) -> list[Event] | None:
    try:
        # msgspec does not check the encoding of what it leaves raw.
        events.decode()
        return _decode_events(b"[%b]" % events)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def _repair(event: bytes) -> list[Event] | None:
    """Rewrite an event whose structure is whole but which has a bad byte, a raw control or NaN."""
    try:
        return _parse(_encode(_lenient.decode(event.decode(errors="replace"))))
    except (ValueError, RecursionError):
        return None
