"""Reads Chrome-format trace files, plain or gzipped, and says what was wrong with them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from npulens.errors import InputError
from npulens.model.notes import Warn, counted
from npulens.readers.event_frames import (
    EventFrames,
    as_rows,
    concat_frames,
    new_words,
    split_by_phase,
)
from npulens.readers.excerpts import Excerpt
from npulens.readers.json_pieces import EventStream
from npulens.readers.memory_guard import MemoryGuard
from npulens.readers.paired_events import paired_spans
from npulens.readers.times import lost_times, zero_is_unset
from npulens.readers.unpacking import Unpacked

# Each batch costs Polars about 10 ms, whatever its size.
_BATCH_BYTES = 8 << 20
_PHASE = r"^[A-Za-z()=]$"
# Not Kineto's "ac2g", which also starts at waits that launch nothing.
_LAUNCHES = ["async_gpu", "async_npu", "HostToDevice"]
_ADVICE = "Give the trace_view.json, msprof_*.json or torch.profiler trace of a finished capture."


@dataclass(frozen=True)
class Trace:
    events: EventFrames
    # The text around the event array, which holds the capture's settings.
    envelope: str


def read_trace(
    parts: Sequence[Path],
    on_progress: Callable[[int], object],
    warn: Warn,
    excerpt: Excerpt | None = None,
) -> Trace:
    """Read the files of one trace, reporting each further count of their bytes that is done."""
    words, memory = new_words(), MemoryGuard()
    batches: list[Future[EventFrames]] = []
    notes: list[str] = []
    envelope = b""
    with ThreadPoolExecutor(1) as converter:
        for path in parts:
            with path.open("rb") as file:
                text = Unpacked(file, on_progress)
                stream = EventStream(excerpt.text_from(text.read) if excerpt else text.read)
                try:
                    for batch in _batched(stream):
                        # Polars sorts out one batch while msgspec parses the next. No more pile up.
                        if len(batches) > 1:
                            batches[-2].result()
                            memory.check()
                        batches.append(converter.submit(split_by_phase, batch, words))
                except InputError as error:
                    cause = f"its gzip is broken ({text.gzip_error})" if text.gzip_error else error
                    notes.append(f"{path} cannot be read as a trace: {cause}.")
                    if len(parts) == 1 or (path == parts[-1] and not batches):
                        raise InputError(f"{notes[-1]} {_ADVICE}") from None
                    continue
            envelope += stream.envelope
            notes += [f"{path.name}: {note}" for note in stream.faults.describe(text.gzip_error)]
    converted = [batch.result() for batch in batches]
    batches.clear()
    events = concat_frames(converted, words)
    if excerpt:
        # Before pairing: a begin whose end was passed over must not take a later end.
        is_inside = excerpt.holds(pl.col("time_ns")).fill_null(True)
        events = events._replace(halves=events.halves.filter(is_inside))
    events = _settled(events, lambda note: notes.append(f"{parts[0].name}: {note}"))
    if excerpt:
        events = _only(events, excerpt)
        _check_launches_end(events.flow_points, excerpt)
    if events.spans.is_empty():
        raise InputError(" ".join([f"{parts[0]} {_without_slices(events)}", *notes]))
    for note in notes:
        warn(note)
    return Trace(events, envelope.decode(errors="replace"))


def _only(events: EventFrames, excerpt: Excerpt) -> EventFrames:
    is_inside = excerpt.holds(pl.col("time_ns"))
    samples = pl.col("times_ns").list.filter(excerpt.holds(pl.element()))
    return events._replace(
        spans=events.spans.filter(excerpt.holds(pl.col("start_ns"))),
        flow_points=events.flow_points.filter(is_inside),
        instants=events.instants.filter(is_inside),
        counters=events.counters.with_columns(samples),
    )


def _check_launches_end(points: pl.DataFrame, excerpt: Excerpt) -> None:
    if not excerpt.launching_us:
        return
    launches = points.filter(pl.col("category").is_in(_LAUNCHES))
    starts = launches.filter("is_start", Excerpt(*excerpt.launching_us).holds(pl.col("time_ns")))
    if starts.join(launches.filter(is_start=False), on=["category", "id"], how="anti").height:
        raise InputError("A device task runs after the part of the trace that was read.")


def _without_slices(events: EventFrames) -> str:
    kinds = {
        "counters": events.counters,
        "instant events": events.instants,
        "flows": events.flow_points,
        "metadata": events.metadata,
    }
    if held := [name for name, frame in kinds.items() if frame.height]:
        return (
            f"holds only {' and '.join(held)}, and no timed events such as ops or kernels. "
            "Record it with CPU or device activities, and let at least one active step finish."
        )
    return f"holds no timed events. {_ADVICE}"


def _batched(stream: EventStream) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    batch_start = 0
    for events in stream:
        batch.append(as_rows(events))
        if stream.offset - batch_start >= _BATCH_BYTES:
            yield batch
            batch, batch_start = [], stream.offset
    yield batch


def _settled(events: EventFrames, warn: Warn) -> EventFrames:
    """Without the events that cannot be placed, and with begins and ends joined into spans."""
    has_phase = pl.col("phase").str.contains(_PHASE)
    time_ns = pl.col("^(start|time)_ns$")
    timed = {
        name: frame.drop_nulls(time_ns.meta.as_selector())
        for name, frame in events._replace(instants=events.instants.filter(has_phase))
        ._asdict()
        .items()
    }
    if unplaced := sum(map(len, events)) - sum(map(len, timed.values())):
        warn(f'{counted(unplaced, "event")} without a usable "ts" or "ph" left out.')
    events = EventFrames(**timed)
    spans = events.spans
    if events.halves.height:
        paired = paired_spans(events.halves, warn).with_columns(call_stack=None)
        spans = pl.concat([spans, paired.cast(spans.schema)], how="diagonal")
    if endless := int((spans["dur_ns"] < 0).fill_null(True).sum()):
        warn(f'{counted(endless, "event")} without a usable "dur" or end given no duration.')
        spans = spans.with_columns(pl.col("dur_ns").fill_null(0).clip(0))
    events = events._replace(spans=spans)
    return _without_zero_times(events, warn) if zero_is_unset(events.spans) else events


def _without_zero_times(events: EventFrames, warn: Warn) -> EventFrames:
    def kept(frame: pl.DataFrame, column: str) -> pl.DataFrame:
        return frame if (frame[column] > 0).all() else frame.filter(pl.col(column) > 0)

    times = pl.col("times_ns")
    real = events._replace(
        spans=kept(events.spans, "start_ns"),
        flow_points=kept(events.flow_points, "time_ns"),
        instants=kept(events.instants, "time_ns"),
    )
    lost = sum(map(len, events)) - sum(map(len, real))
    if samples := int((events.counters["times_ns"].explode(empty_as_null=False) <= 0).sum()):
        counters = events.counters.with_columns(times.list.filter(pl.element() > 0))
        real = real._replace(counters=counters)
    if lost + samples:
        warn(lost_times(lost + samples, "event"))
    return real
