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
from npulens.readers.json_nesting import MAX_NESTING, nests_too_deep

# Small enough that the events of a piece stay in the processor's cache.
PIECE_BYTES = 128 << 10
MAX_EVENT_BYTES = 16 << 20
MAX_HEADER_BYTES = 64 << 20
_FIRST_VIEW_BYTES = 1024

_BARE_ARRAY = re.compile(rb'(?s)(?:\xef\xbb\xbf)?\s*\[\s*(?=[{\]]|$|.*?"ph")')
_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_EVENTS_KEY = re.compile(rb'"traceEvents"\s*:\s*\[\s*')
_LIKELY_CUT = re.compile(rb"\}\s*,\s*(?=\{)")
_BETWEEN_EVENTS = re.compile(rb"[\s,]*")
_EVENT_START = re.compile(rb'\{\s*"(?:ph|name|cat|pid|tid|ts|dur|id|bp|args)"\s*:')
# The closing brace of a damaged event may be gone, so only the comma is asked for.
_NEXT_EVENT = re.compile(rb",\s*(?=%b)" % _EVENT_START.pattern)
_PHASE_KEY = re.compile(rb'"ph"\s*:')
# A longer run may have overwritten an event.
_STRAY_BYTES = re.compile(rb'[\x00-\x1f\x7f-\xff"\\\[]{1,4}[\s,]*(?=%b)' % _EVENT_START.pattern)
_STRAY_BRACKET = re.compile(rb"\][\s,\[]*(?=\{)")
# Python writes a byte that is not UTF-8, as in a path, as half of a surrogate pair.
_ESCAPE = re.compile(r"(?i)(?P<sound>\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")
_AFTER_LAST_EVENT = re.compile(rb'\}\s*(?=\]\s*(?:\}\s*$|,\s*"[^"]*"\s*:|$))')


class Event(msgspec.Struct, gc=False):
    """Fields stay JSON text, free of line feeds. Times and flow ids overflow float64 and Int64."""

    ph: msgspec.Raw = msgspec.Raw()
    name: msgspec.Raw = msgspec.Raw()
    cat: msgspec.Raw = msgspec.Raw()
    pid: msgspec.Raw = msgspec.Raw()
    tid: msgspec.Raw = msgspec.Raw()
    ts: msgspec.Raw = msgspec.Raw()
    dur: msgspec.Raw = msgspec.Raw()
    id: msgspec.Raw = msgspec.Raw()
    args: msgspec.Raw = msgspec.Raw()


_decode_events = msgspec.json.Decoder(list[Event]).decode
_encode = msgspec.json.Encoder(decimal_format="number").encode
_lenient = json.JSONDecoder(
    strict=False, parse_int=Decimal, parse_float=Decimal, parse_constant=lambda _: None
)


@dataclass
class Faults:
    """Byte offsets, in the uncompressed text, of what was wrong with a file."""

    skipped: list[int] = field(default_factory=list)
    repaired: list[int] = field(default_factory=list)
    cut_off_at: int | None = None
    bad_envelope_at: int | None = None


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
                if self._close_array():
                    return
                continue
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
        if (missing := size - len(self._buffer) + self._at) > 0:
            chunks = [self._buffer[self._at :]]
            while missing > 0 and (more := self._read(self._piece_bytes)):
                chunks.append(more)
                missing -= len(more)
            if len(chunks) > 1:
                self._dropped_bytes += self._at
                self._buffer, self._at = b"".join(chunks), 0
        return self._buffer[self._at : self._at + size]

    def _growing_views(self, limit: int) -> Iterator[bytes]:
        """Ever longer views from the current place, ending at the limit or the end of the file."""
        size = _FIRST_VIEW_BYTES
        while len(text := self._peek(min(size, limit))) == size < limit:
            yield text
            size *= 4
        yield text

    def _skip_separators(self, size: int) -> bytes:
        comma_at = None
        while gap := _match_length(_BETWEEN_EVENTS, text := self._peek(_FIRST_VIEW_BYTES)):
            if (comma := text.find(b",", 0, gap)) >= 0:
                comma_at = self.offset + comma
            self._at += gap
        if comma_at is not None and text.startswith(b"]"):
            self.faults.repaired.append(comma_at)
        return self._peek(size)

    def _open_array(self) -> None:
        for text in self._growing_views(MAX_HEADER_BYTES):
            if not text.strip():
                continue
            is_object = _OBJECT.match(text)
            if opening := _EVENTS_KEY.search(text) if is_object else _BARE_ARRAY.match(text):
                self.envelope = text[: opening.end()]
                self._at += opening.end()
                return
            if not is_object:
                raise InputError("it is not a JSON list of trace events in UTF-8")
        if len(text) == MAX_HEADER_BYTES:
            raise InputError(f"no events start within the limit of {MAX_HEADER_BYTES >> 20} MiB")
        raise InputError('it has no "traceEvents" list' if text.strip() else "it is empty")

    def _close_array(self) -> bool:
        """Take the text from a closing bracket on, unless the bracket is a stray one."""
        rest = self._peek(MAX_HEADER_BYTES)
        _check_nesting(self.envelope, "before the events")
        _check_nesting(rest, f"from byte {self.offset:,}")
        if not _is_json(self.envelope + rest):
            if resumed := _STRAY_BRACKET.match(rest):
                self.faults.repaired.append(self.offset)
                self._at += resumed.end()
                return False
            if _PHASE_KEY.search(rest):
                self.faults.skipped.append(self.offset)
                self._at += 1
                self._skip_damage()
                return False
            self.faults.bad_envelope_at = self.offset
        self.envelope += rest
        return True

    def _take_one(self) -> list[Event]:
        offset, is_cut = self.offset, False
        if stray := _match_length(_STRAY_BYTES, self._peek(_FIRST_VIEW_BYTES)):
            self.faults.repaired.append(offset)
            self._at += stray
            return []
        for text in self._growing_views(MAX_EVENT_BYTES):
            _check_nesting(text, f"from byte {offset:,}")
            # Latin-1 keeps one character to a byte, so that positions are byte offsets.
            characters = text.decode("latin-1")
            try:
                length = _lenient.raw_decode(characters)[1]
            except json.JSONDecodeError as error:
                is_cut = error.pos == len(characters)
                if _ran_out_of_text(error):
                    continue
                break
            except (ValueError, RecursionError):
                is_cut = False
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
        if is_cut:
            # A list inside the event must not be taken for the end of the array.
            self._at += len(text)
        else:
            self._skip_damage()
        return []

    def _skip_damage(self) -> None:
        """Move to the next event, or to the end of the array."""
        while True:
            for text in self._growing_views(MAX_EVENT_BYTES):
                if gap := _NEXT_EVENT.search(text):
                    self._at += gap.end()
                    return
            if len(text) < MAX_EVENT_BYTES:
                endings = list(_AFTER_LAST_EVENT.finditer(text))
                self._at += endings[-1].end() if endings else len(text)
                return
            self._at += len(text)


def _check_nesting(text: bytes, where: str) -> None:
    if nests_too_deep(text):
        raise InputError(f"the JSON {where} nests past the limit of {MAX_NESTING} levels")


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
    if nests_too_deep(events):
        return None
    try:
        # msgspec does not check the encoding of what it leaves raw.
        events.decode()
        # To JSON the two are alike: space between values, and an error inside a string.
        return _decode_events(b"[%b]" % events.replace(b"\n", b"\r"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def _is_json(text: bytes) -> bool:
    try:
        _lenient.decode(text.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return False
    return True


def _repair(event: bytes) -> list[Event] | None:
    """Rewrite an event whose structure is whole but which has a bad byte, a raw control or NaN."""
    text = _ESCAPE.sub(lambda escape: escape["sound"] or "\ufffd", event.decode(errors="replace"))
    try:
        return _parse(_encode(_lenient.decode(text)))
    except (ValueError, RecursionError):
        return None
