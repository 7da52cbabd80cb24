"""Turns a Chrome-format trace file into one frame per kind of event."""

import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from io import BufferedIOBase
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import polars as pl

from npulens.errors import InputError
from npulens.model.arguments import decode_text, member_pattern
from npulens.readers.json_pieces import Event, EventStream, Faults
from npulens.readers.notes import Warn
from npulens.readers.times import microseconds_to_ns

_BATCH_BYTES = 16 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_TEXT_FIELDS = ("ph", "name", "cat")
_RAW_FIELDS = ("pid", "tid", "ts", "dur", "id", "args")
_CALL_STACK = member_pattern("Call stack")
_ADVICE = "Give the trace_view.json, msprof_*.json or torch.profiler trace of a finished capture."
_SEQUENCE = r'"(?:External|Python) id"\s*:\s*(\d+)'


class EventFrames(NamedTuple):
    """All have pid and tid, as text. Times are nanoseconds on the file's own clock."""

    spans: pl.DataFrame  # category, name, start_ns, dur_ns, args, call_stack, sequence
    flow_points: pl.DataFrame  # category, id, is_start, time_ns
    counters: pl.DataFrame  # name, time_ns, args
    metadata: pl.DataFrame  # name, args
    instants: pl.DataFrame  # ph, category, name, id, time_ns, args


@dataclass(frozen=True)
class Trace:
    events: EventFrames
    # The text around the event array, which holds the capture's settings.
    envelope: str


def read_trace(paths: Sequence[Path], on_progress: Callable[[int], object], warn: Warn) -> Trace:
    """Read a plain or gzipped trace, reporting how many of the file's bytes are done."""
    path, done = paths[0], 0
    with path.open("rb") as file, ThreadPoolExecutor(1) as converter:
        is_gzip = file.peek(2).startswith(_GZIP_MAGIC)
        stream = EventStream(_until_damage(gzip.GzipFile(fileobj=file) if is_gzip else file))
        batches: list[Future[EventFrames]] = []
        try:
            for batch in _batched(stream):
                # Polars sorts out one batch while msgspec parses the next, and no more pile up.
                if len(batches) > 1:
                    batches[-2].result()
                batches.append(converter.submit(_split_by_phase, _columns(batch)))
                on_progress(file.tell() - done)
                done = file.tell()
        except InputError as error:
            raise InputError(f"{path} cannot be read as a trace: {error}. {_ADVICE}") from None
        events = EventFrames(*map(pl.concat, zip(*(b.result() for b in batches), strict=True)))
    events, timing_warnings = _settle_spans(events)
    warnings = [f"{path.name}: {text}" for text in [*_describe(stream.faults), *timing_warnings]]
    if events.spans.is_empty():
        raise InputError(" ".join([f"{path} holds no timed events.", *warnings, _ADVICE]))
    for warning in warnings:
        warn(warning)
    return Trace(events, stream.envelope.decode(errors="replace"))


def _until_damage(file: BufferedIOBase) -> Callable[[int], bytes]:
    """A read function for which a broken gzip stream ends, like a cut-off file."""

    def read(size: int) -> bytes:
        try:
            return file.read1(size)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            return b""

    return read


def _batched(stream: EventStream) -> Iterator[list[Event]]:
    batch: list[Event] = []
    batch_start = 0
    for events in stream:
        batch += events
        if stream.offset - batch_start >= _BATCH_BYTES:
            yield batch
            batch, batch_start = [], stream.offset
    yield batch


def _columns(events: list[Event]) -> dict[str, pl.Series | bytes]:
    texts = {
        name: pl.Series(list(map(attrgetter(name), events)), dtype=pl.String)
        for name in _TEXT_FIELDS
    }
    # Valid JSON holds no NUL, and one join is far faster than an object per value.
    return texts | {name: b"\0".join(map(attrgetter(name), events)) for name in _RAW_FIELDS}


def _split_joined(joined: bytes) -> pl.Series:
    return pl.Series([joined]).cast(pl.String).str.split("\0")[0]  # type: ignore[no-any-return]


def _split_by_phase(columns: dict[str, pl.Series | bytes]) -> EventFrames:
    count = len(columns["ph"])
    unquoted = pl.col("pid", "tid", "ts", "dur", "id").str.strip_chars('"')
    events = (
        pl.DataFrame(
            {
                name: _split_joined(column).head(count) if isinstance(column, bytes) else column
                for name, column in columns.items()
            }
        )
        .with_columns(unquoted, pl.col("name").fill_null(""), category="cat")
        .with_columns(time_ns=microseconds_to_ns(pl.col("ts")))
    )
    ph, args = pl.col("ph"), pl.col("args")

    def phases(*letters: str) -> pl.DataFrame:
        return events.filter(ph.is_in(letters))

    return EventFrames(
        spans=phases("X").select(
            "pid",
            "tid",
            "category",
            "name",
            start_ns="time_ns",
            dur_ns=microseconds_to_ns(pl.col("dur")),
            # Stacks are most of a trace's bytes and repeat, so each is kept once.
            args=args.str.replace(rf"{_CALL_STACK}\s*,\s*|,?\s*{_CALL_STACK}", ""),
            call_stack=args.str.extract(_CALL_STACK).cast(pl.Categorical),
            sequence=args.str.extract(_SEQUENCE).cast(pl.Int64, strict=False),
        ),
        flow_points=phases("s", "f").select(
            "pid", "tid", "category", "id", "time_ns", is_start=ph == "s"
        ),
        counters=phases("C").select("pid", "tid", "name", "time_ns", "args"),
        metadata=phases("M").select("pid", "tid", "name", "args"),
        instants=events.filter(~ph.is_in(["X", "s", "f", "C", "M"])).select(
            "pid", "tid", "ph", "category", "name", "id", "time_ns", "args"
        ),
    )


def _settle_spans(events: EventFrames) -> tuple[EventFrames, list[str]]:
    spans = events.spans
    untimed = spans["start_ns"].null_count()
    spans = spans.drop_nulls("start_ns")
    endless = spans.filter(pl.col("dur_ns").fill_null(-1) < 0).height
    stacks = spans.select(pl.col("call_stack").unique().drop_nulls()).with_columns(
        text=decode_text(pl.col("call_stack").cast(pl.String)).replace("", None)
    )
    spans = spans.with_columns(
        pl.col("dur_ns").fill_null(0).clip(lower_bound=0),
        call_stack=spans.select("call_stack").join(
            stacks, on="call_stack", how="left", maintain_order="left"
        )["text"],
    )
    counts = {
        'without a usable "ts" left out': untimed,
        'without a usable "dur" given no duration': endless,
    }
    warnings = [f"{_events(count)} {fate}." for fate, count in counts.items() if count]
    return events._replace(spans=spans), warnings


def _describe(faults: Faults) -> Iterator[str]:
    if faults.skipped:
        yield f"{_events(len(faults.skipped))} damaged and left out, {_where(faults.skipped)}."
    if faults.repaired:
        yield (
            f"{_events(len(faults.repaired))} with invalid text or numbers repaired, "
            f"{_where(faults.repaired)}."
        )
    if faults.cut_off_at is not None:
        yield (
            f"cut off at byte {faults.cut_off_at:,}, so later events are missing. "
            "Export or copy the profile again to get them."
        )


def _events(count: int) -> str:
    return "1 event" if count == 1 else f"{count:,} events"


def _where(offsets: list[int]) -> str:
    return f"{'at' if len(offsets) == 1 else 'the first at'} byte {offsets[0]:,}"
