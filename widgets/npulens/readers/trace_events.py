"""Reads Chrome-format trace files, plain or gzipped, and says what was wrong with them."""

import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path

import polars as pl

from npulens.errors import InputError
from npulens.model.notes import Warn, counted
from npulens.readers.event_frames import EventFrames, as_rows, concat_frames, split_by_phase
from npulens.readers.json_pieces import EventStream
from npulens.readers.paired_events import paired_spans

MAX_TEXT_BYTES = 64 << 30
# Real traces shrink 10 to 50 times. The ratio of a small file does not matter.
MAX_GZIP_RATIO = 250
_RATIO_FREE_BYTES = 128 << 20

# Each batch costs Polars about 10 ms, whatever its size.
_BATCH_BYTES = 16 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_PHASE = r"^[A-Za-z()=]$"
_ADVICE = (
    "Give the trace_view.json, msprof_*.json or torch.profiler trace of a finished capture, "
    "unpacked from any zip or tar archive."
)


@dataclass(frozen=True)
class Trace:
    events: EventFrames
    # The text around the event array, which holds the capture's settings.
    envelope: str


class _Text:
    """A file's uncompressed bytes. A broken gzip stream ends early, like a cut-off file."""

    def __init__(self, file: BufferedReader, on_progress: Callable[[int], object]) -> None:
        self.gzip_error: Exception | None = None
        self._file = file
        self._text = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        self._on_progress = on_progress
        self._file_bytes = self._text_bytes = 0

    def read(self, size: int) -> bytes:
        try:
            text = b"" if self.gzip_error else self._text.read1(size)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self.gzip_error = error
            return b""
        self._on_progress((position := self._file.tell()) - self._file_bytes)
        self._file_bytes = position
        self._text_bytes += len(text)
        if self._text_bytes > MAX_TEXT_BYTES:
            raise InputError(f"it unpacks to over the limit of {MAX_TEXT_BYTES >> 30} GiB")
        if self._text_bytes > max(_RATIO_FREE_BYTES, MAX_GZIP_RATIO * position):
            raise InputError(f"it unpacks to over the limit of {MAX_GZIP_RATIO} times its size")
        return text


def read_trace(parts: Sequence[Path], on_progress: Callable[[int], object], warn: Warn) -> Trace:
    """Read the files of one trace, reporting each further count of their bytes that is done."""
    words = pl.Categories.random()
    batches: list[Future[EventFrames]] = []
    notes: list[str] = []
    envelope = b""
    with ThreadPoolExecutor(1) as converter:
        for path in parts:
            with path.open("rb") as file:
                text = _Text(file, on_progress)
                stream = EventStream(text.read)
                try:
                    for batch in _batched(stream):
                        # Polars sorts out one batch while msgspec parses the next. No more pile up.
                        if len(batches) > 1:
                            batches[-2].result()
                        batches.append(converter.submit(split_by_phase, batch, words))
                except InputError as error:
                    cause = f"its gzip is broken ({text.gzip_error})" if text.gzip_error else error
                    notes.append(f"{path} cannot be read as a trace: {cause}.")
                    if len(parts) == 1 or (path == parts[-1] and not batches):
                        raise InputError(f"{notes[-1]} {_ADVICE}") from None
                    continue
            envelope += stream.envelope
            notes += [f"{path.name}: {note}" for note in stream.faults.describe(text.gzip_error)]
    events = concat_frames([batch.result() for batch in batches], words)
    batches.clear()
    events = _settled(events, lambda note: notes.append(f"{parts[0].name}: {note}"))
    if events.spans.is_empty():
        raise InputError(" ".join([f"{parts[0]} holds no timed events.", *notes, _ADVICE]))
    for note in notes:
        warn(note)
    return Trace(events, envelope.decode(errors="replace"))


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
        spans = pl.concat([spans, paired_spans(events.halves, warn)], how="diagonal")
    if endless := int((spans["dur_ns"].fill_null(-1) < 0).sum()):
        warn(f'{counted(endless, "event")} without a usable "dur" or end given no duration.')
    return events._replace(spans=spans.with_columns(pl.col("dur_ns").fill_null(0).clip(0)))
