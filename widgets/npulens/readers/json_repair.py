"""Reads what the strict parser refuses: an event is repaired where it can be, or else skipped."""

import json
import re
from decimal import Decimal
from typing import NamedTuple

import msgspec

from npulens.errors import InputError
from npulens.readers.json_cursor import Cursor
from npulens.readers.json_events import Event, parse_events
from npulens.readers.json_faults import Faults
from npulens.readers.json_nesting import check_nesting

MAX_EVENT_BYTES = 16 << 20

_EVENT_START = rb'\{\s*"(?:ph|name|cat|pid|tid|ts|dur|id|bp|args)"\s*:'
# The closing brace of a damaged event may be gone, so only the comma is asked for.
_NEXT_EVENT = re.compile(rb",\s*(?=%b)" % _EVENT_START)
_PHASE_KEY = re.compile(rb'"ph"\s*:')
# A longer run may have overwritten an event.
_STRAY_BYTES = re.compile(rb'[\x00-\x1f\x7f-\xff"\\\[]{1,4}[\s,]*(?=%b)' % _EVENT_START)
_STRAY_BRACKET = re.compile(rb"\][\s,\[]*(?=\{)")
# Python writes a byte that is not UTF-8, as in a path, as half of a surrogate pair.
_ESCAPE = re.compile(r"(?i)(?P<sound>\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")
_AFTER_LAST_EVENT = re.compile(rb'\}\s*(?=\]\s*(?:\}\s*$|,\s*"[^"]*"\s*:|$))')
# What precedes this quote shows that it ends a key, so the value is in no string and no list.
_KEY_END = rb'"(?<![\\\s:,\[{]")\s*:\s*'
_NUMBER_WITH_COMMA = re.compile(rb"%b(-?\d+(?:,\d+)+(?:\.\d+)?)" % _KEY_END)
# As C and C++ print the result of a division by zero.
_NOT_FINITE = re.compile(rb"(%b)(-?(?:inf|nan))\b" % _KEY_END)
_GROUPED = re.compile(rb"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")

_encode = msgspec.json.Encoder(decimal_format="number").encode
_lenient = json.JSONDecoder(
    strict=False, parse_int=Decimal, parse_float=Decimal, parse_constant=lambda _: None
)


class _Respelled(NamedTuple):
    """Text of its old length, and the positions of the numbers that lost their commas."""

    text: bytes
    decimals: list[int]
    thousands: list[int]


class Repairs:
    """Moves a cursor past damage, and lists it in `faults`."""

    def __init__(self, cursor: Cursor, faults: Faults) -> None:
        self._cursor = cursor
        self._faults = faults

    def take_with_commas(self, piece: bytes) -> list[Event] | None:
        """A whole piece at once, as a locale that writes commas in numbers spoils most events."""
        respelled = self._without_commas(piece)
        events = parse_events(respelled.text) if respelled.text != piece else None
        if events is not None:
            self._accept(respelled, len(piece))
        return events

    def take_one(self) -> list[Event]:
        """The next event, or nothing if it is beyond repair."""
        offset, is_cut = self._cursor.offset, False
        if self._cursor.skip(_STRAY_BYTES):
            self._faults.repaired.append(offset)
            return []
        for text in self._cursor.growing_views(MAX_EVENT_BYTES):
            check_nesting(text, f"from byte {offset:,}")
            respelled = self._without_commas(_NOT_FINITE.sub(_as_nan, text))
            try:
                # Latin-1 keeps one character to a byte, so that positions are byte offsets.
                length = _lenient.raw_decode(respelled.text.decode("latin-1"))[1]
            except json.JSONDecodeError as error:
                is_cut = error.pos == len(text)
                if _ran_out_of_text(error):
                    continue
                break
            except (ValueError, RecursionError):
                is_cut = False
                break
            self._accept(respelled, length)
            event = respelled.text[:length]
            return parse_events(event) or self._rewritten(event, offset)
        else:
            if len(text) == MAX_EVENT_BYTES:
                limit = f"{MAX_EVENT_BYTES >> 20} MiB"
                raise InputError(f"the event at byte {offset:,} is over the limit of {limit}")
        self._faults.skipped.append(offset)
        if is_cut:
            # A list inside the event must not be taken for the end of the array.
            self._cursor.advance(len(text))
        else:
            self._skip_damage()
        return []

    def with_plain_numbers(self, text: bytes) -> bytes:
        return self._without_commas(text).text

    def passes_stray_bracket(self, envelope: bytes, rest: bytes) -> bool:
        """Move on to more events, if the bracket that `rest` starts with does not end them."""
        if _is_json(envelope):
            return False
        offset = self._cursor.offset
        if resumed := _STRAY_BRACKET.match(rest):
            self._faults.repaired.append(offset)
            self._cursor.advance(resumed.end())
            return True
        if _PHASE_KEY.search(rest):
            self._faults.skipped.append(offset)
            self._cursor.advance(1)
            self._skip_damage()
            return True
        self._faults.bad_envelope_at = offset
        return False

    def _without_commas(self, text: bytes) -> _Respelled:
        """`2,500` is 2.5, unless a number such as `1,200,000` shows that commas mark thousands."""
        found = list(_NUMBER_WITH_COMMA.finditer(text))
        has_thousands = bool(self._faults.thousands_commas) or any(
            not _is_decimal(match[1]) and _GROUPED.fullmatch(match[1]) for match in found
        )
        plain = bytearray(text)
        decimals: list[int] = []
        thousands: list[int] = []
        for match in found:
            number, (start, end) = match[1], match.span(1)
            if has_thousands and _GROUPED.fullmatch(number):
                plain[start:end] = number.replace(b",", b"").rjust(len(number))
                thousands.append(start)
            elif _is_decimal(number):
                plain[start:end] = number.replace(b",", b".")
                decimals.append(start)
        return _Respelled(bytes(plain), decimals, thousands)

    def _accept(self, respelled: _Respelled, length: int) -> None:
        offset = self._cursor.offset
        self._faults.decimal_commas += (offset + at for at in respelled.decimals if at < length)
        self._faults.thousands_commas += (offset + at for at in respelled.thousands if at < length)
        self._cursor.advance(length)

    def _rewritten(self, event: bytes, offset: int) -> list[Event]:
        """An event whose structure is whole, but which has a bad byte, a raw control or NaN."""
        text = event.decode(errors="replace")
        whole_characters = _ESCAPE.sub(lambda escape: escape["sound"] or "\ufffd", text)
        try:
            events = parse_events(_encode(_lenient.decode(whole_characters)))
        except (ValueError, RecursionError):
            events = None
        if not events:
            self._faults.skipped.append(offset)
        elif text.encode() == event:
            self._faults.repaired.append(offset)
        else:
            self._faults.not_utf8.append(offset)
        return events or []

    def _skip_damage(self) -> None:
        """Move to the next event, or to the end of the array."""
        while True:
            for text in self._cursor.growing_views(MAX_EVENT_BYTES):
                if gap := _NEXT_EVENT.search(text):
                    self._cursor.advance(gap.end())
                    return
            if len(text) < MAX_EVENT_BYTES:
                endings = list(_AFTER_LAST_EVENT.finditer(text))
                self._cursor.advance(endings[-1].end() if endings else len(text))
                return
            self._cursor.advance(len(text))


def _as_nan(member: re.Match[bytes]) -> bytes:
    return member[1] + b"NaN".rjust(len(member[2]))


def _is_decimal(number: bytes) -> bool:
    return number.count(b",") == 1 and b"." not in number


def _ran_out_of_text(error: json.JSONDecodeError) -> bool:
    longest_token = len("-Infinity")
    return error.msg.startswith("Unterminated") or error.pos >= len(error.doc) - longest_token


def _is_json(text: bytes) -> bool:
    try:
        _lenient.decode(text.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return False
    return True
