"""Reads one span of time from a large trace, without parsing the rest.

A trace is not sorted by time, but events that lie together in the file are close in time. So the
text is cut into blocks, and a search passes over those with no time inside the span.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from npulens.errors import InputError
from npulens.readers.json_repair import MAX_EVENT_BYTES
from npulens.readers.unpacking import whole_chunks

_BLOCK_BYTES = 64 << 10
_BLOCKS_AT_ONCE = 32
# Stricter than the cuts of `json_pieces`, since blocks that were not neighbours are joined here.
_EVENT_START = re.compile(rb'\}\s*,\s*(?=\{\s*"(?:ph|name|cat|pid|tid|ts|dur)"\s*:)')
_TIME_KEY = r'"ts"\s*:\s*"?'
_TIME = re.compile(rf'{_TIME_KEY}([1-9]\d{{0,17}})(?:\.\d*)?["\s,}}]'.encode())
_METADATA = r'"ph"\s*:\s*"M"'
_STEP_NAME = re.compile(rb'"ProfilerStep#(\d{1,18})"')
_SAMPLE_EVERY_BYTES = 1 << 20
_SAMPLE_BYTES = 16 << 10
# The last step's device work has no next step to end before.
_STEPS_AFTER_THE_LAST = 20


class Excerpt(NamedTuple):
    """A span on the trace's own clock. Its end is not part of it."""

    start_us: int
    end_us: int
    # The part whose launches must find their device tasks inside the span.
    launching_us: tuple[int, int] | None = None

    def holds(self, time_ns: pl.Expr) -> pl.Expr:
        return time_ns.is_between(self.start_us * 1000, self.end_us * 1000, closed="left")

    def text_from(self, read: Callable[[int], bytes]) -> Callable[[int], bytes]:
        """A `read` that leaves out most events of other times, and gives about a block a call."""
        kept = self._kept(_blocks(iter(lambda: read(_BLOCK_BYTES * _BLOCKS_AT_ONCE), b"")))
        return lambda _: next(kept, b"")

    def _kept(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        # Metadata, times that are not plain numbers, and the text around the events are kept too.
        wanted = rf"(?-u){_TIME_KEY}(?:{self._digits()}\b|[\d.]*[eE-])"
        yield next(blocks, b"")
        last = b""
        while batch := list(islice(blocks, _BLOCKS_AT_ONCE)):
            texts = pl.Series(batch).cast(pl.String, strict=False)
            is_wanted = pl.select(
                pl.lit(texts).str.contains(wanted) | pl.lit(texts).str.contains(_METADATA)
            ).to_series()
            for block, keep in zip(batch, is_wanted.fill_null(True), strict=True):
                last = b"" if keep else block
                if keep:
                    yield block
        yield last

    def _digits(self) -> str:
        """A pattern for the whole microseconds of this span, and of up to a fifth more."""
        free = max(len(str(self.end_us - self.start_us)) - 2, 0)
        heads = range(self.start_us // 10**free, self.end_us // 10**free + 1)
        options = (rf"{head}\d{{{free}}}" if head else rf"\d{{1,{free or 1}}}" for head in heads)
        return f"(?:{'|'.join(options)})"


def around_steps(trace: Path, steps: set[int]) -> Excerpt | None:
    """These steps and one on each side, or None unless that is under half of the marked steps."""
    times = _step_times(trace)
    if not times or not steps or not steps <= times.keys():
        return None
    numbers = sorted(times)
    first, last = numbers.index(min(steps)), numbers.index(max(steps))
    near = [time for number in numbers[max(first - 1, 0) : last + 2] for time in times[number]]
    start_us, end_us = min(near), max(near)
    every = [time for own in times.values() for time in own]
    if 2 * (end_us - start_us) > max(every) - min(every):
        return None
    step_us = max(max(times[step]) - min(times[step]) for step in steps)
    following = [min(times[number]) for number in numbers[last + 1 : last + 2]]
    return Excerpt(
        max(start_us - (0 if first else step_us), 0),
        end_us + 1 + (_STEPS_AFTER_THE_LAST * step_us if last == len(numbers) - 1 else 0),
        (min(times[min(steps)]), max([*times[max(steps)], *following])),
    )


def opening(trace: Path, megabytes: int) -> Excerpt | None:
    """The start of an unpacked trace, to about this many megabytes of its text."""
    samples = []
    with trace.open("rb") as file:
        for offset in range(0, trace.stat().st_size, _SAMPLE_EVERY_BYTES):
            file.seek(offset)
            if found := _TIME.search(file.read(_SAMPLE_BYTES)):
                samples.append(int(found[1]))
    if len(samples) <= megabytes:
        return None
    samples.sort()
    start_us, end_us = samples[0], samples[megabytes]
    return Excerpt(max(2 * start_us - end_us, 0), end_us)


def _step_times(trace: Path) -> dict[int, list[int]] | None:
    """The starts and ends of each number's `ProfilerStep` marks. None if one cannot be read."""
    times: dict[int, list[int]] = {}
    for block in _blocks(whole_chunks(trace)):
        if b'"ProfilerStep#' not in block:
            continue
        starts = [0, *(cut.end() for cut in _EVENT_START.finditer(block))]
        for name in _STEP_NAME.finditer(block):
            start = max(at for at in starts if at <= name.start())
            end = min((at for at in starts if at > start), default=len(block))
            if (span := _span_of(block[start:end])) is None:
                return None
            times.setdefault(int(name[1]), []).extend(span)
    return times


def _span_of(event: bytes) -> tuple[int, int] | None:
    start, length = _TIME.search(event), re.search(rb'"dur"\s*:\s*"?(\d+)', event)
    return (int(start[1]), int(start[1]) + int(length[1]) + 1) if start and length else None


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same text, cut before events."""
    rest = b""
    for chunk in chunks:
        text, at = rest + chunk, 0
        while cut := _EVENT_START.search(text, at + _BLOCK_BYTES):
            yield text[at : cut.end()]
            at = cut.end()
        rest = text[at:]
        if len(rest) > MAX_EVENT_BYTES:
            raise InputError("its events cannot be told apart without parsing them")
    yield rest
