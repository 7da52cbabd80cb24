"""Sorts parsed trace events into one frame for each kind of event."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import polars as pl

from npulens.model.arguments import JSON_STRING, decode_text, int_arg
from npulens.readers.json_pieces import Event
from npulens.readers.times import microseconds_to_ns

_FIELDS = Event.__struct_fields__
_STACK_KEY = '"Call stack"'
_AFTER_STACK_KEY = rf"(?s)^\s*:\s*(?<stack>{JSON_STRING})\s*(?<comma>,)?(?<rest>.*)"
_PAIRED_PHASES = "BEbeSF"
_encode_lines = msgspec.json.Encoder().encode_lines


class EventFrames(NamedTuple):
    """All have pid and tid, as text. Times are nanoseconds on the file's own clock."""

    spans: pl.DataFrame  # category, name, start_ns, dur_ns, args, call_stack, sequence
    flow_points: pl.DataFrame  # category, id, is_start, time_ns
    counters: pl.DataFrame  # name, time_ns, args
    metadata: pl.DataFrame  # name, args
    halves: pl.DataFrame  # phase, category, name, id, time_ns, args: begins and ends
    instants: pl.DataFrame  # the same columns, for every other event


def as_lines(events: list[Event]) -> bytes:
    """Each field of each event on a line. One buffer is far faster than an object per value."""
    fields: list[msgspec.Raw] = []
    for values in map(msgspec.structs.astuple, events):
        fields += values
    return _encode_lines(fields)


def split_by_phase(pieces: list[bytes], word_type: pl.Categorical) -> EventFrames:
    """Frames from the results of `as_lines`. Words stay JSON, as codes, until `concat_frames`."""
    events = _table(pieces, word_type)
    phase = pl.col("phase")

    def phases(letters: str) -> pl.Expr:
        return phase.is_in(list(letters))

    # A filtered column would keep the text of the whole batch alive, so it is copied.
    args = pl.concat_str("args", pl.lit(""))
    point = ("pid", "tid", "category", _unquoted("id"), "time_ns")
    rest = (*point, "phase", "name", args)
    lazy = events.lazy()
    spans, *others = pl.collect_all(
        [
            lazy.filter(phase == "X").select(
                *("pid", "tid", "category", "name"),
                pl.col("args").str.splitn(_STACK_KEY, 2).struct.rename_fields(["args", "tail"]),
                start_ns="time_ns",
                dur_ns=microseconds_to_ns(_unquoted("dur")),
            ),
            # A step of a flow ends one arrow and starts the next.
            pl.concat(
                lazy.filter(phases(letters)).select(*point, is_start=is_start)
                for letters, is_start in (("st", True), ("tf", False))
            ),
            lazy.filter(phase == "C").select("pid", "tid", "name", "time_ns", args),
            lazy.filter(phase == "M").select("pid", "tid", "name", args),
            lazy.filter(phases(_PAIRED_PHASES)).select(rest),
            lazy.filter(~phases(f"XstfCM{_PAIRED_PHASES}")).select(rest),
        ]
    )
    return EventFrames(_split_off_stacks(spans.unnest("args"), word_type), *others)


def _table(pieces: list[bytes], word_type: pl.Categorical) -> pl.DataFrame:
    text = pl.Series([piece[:-1] for piece in pieces if piece], dtype=pl.Binary).cast(pl.String)
    values = text.str.split("\n").explode(empty_as_null=False)
    fields = {name: values.gather_every(len(_FIELDS), at) for at, name in enumerate(_FIELDS)}
    return pl.DataFrame(fields).select(
        pl.col("pid", "tid", "name").cast(word_type),
        *("id", "dur", "args"),
        phase=_unquoted("ph"),
        category=pl.col("cat").cast(word_type),
        time_ns=microseconds_to_ns(_unquoted("ts")),
    )


def _unquoted(field: str) -> pl.Expr:
    return pl.col(field).str.strip_chars('"')


def _split_off_stacks(spans: pl.DataFrame, word_type: pl.Categorical) -> pl.DataFrame:
    """Stacks are most of a trace's bytes and repeat, so only distinct ones are looked into."""
    tail, stack = pl.col("tail"), pl.col("stack")
    tails = (
        spans.lazy()
        .select(tail.drop_nulls().unique())
        .with_columns(parts=tail.str.extract_groups(_AFTER_STACK_KEY))
        .unnest("parts")
        .select(
            tail,
            call_stack=stack.cast(word_type),
            was_last=stack.is_not_null() & pl.col("comma").is_null(),
            rest=pl.coalesce("rest", _STACK_KEY + tail),
        )
    )
    head = pl.col("args")
    head = pl.when("was_last").then(head.str.strip_chars_end(", \t\r")).otherwise(head)
    return (
        spans.lazy()
        .join(tails, on="tail", how="left", maintain_order="left")
        .with_columns(args=pl.concat_str(head, "rest", ignore_nulls=True))
        .with_columns(sequence=int_arg("External id", "Python id"))
        .drop("tail", "was_last", "rest")
        .collect()
    )


def concat_frames(batches: Sequence[EventFrames]) -> EventFrames:
    frames = (pl.concat(parts) for parts in zip(*batches, strict=True))
    return EventFrames(*map(_with_words_decoded, frames))


def _with_words_decoded(frame: pl.DataFrame) -> pl.DataFrame:
    if frame.is_empty():
        return frame.cast({pl.Categorical: pl.String})
    for name in frame.select(pl.selectors.categorical()).columns:
        distinct = frame[name].drop_nulls().unique()
        json = pl.lit(distinct.cast(pl.String))
        is_string = json.str.starts_with('"')
        text = pl.coalesce(decode_text(pl.when(is_string).then(json)), json.replace("null", ""))
        if name in ("category", "call_stack"):
            text = text.replace("", None)
        # Gathered strings share their bytes, so each word is kept once.
        words = (
            frame[name]
            .to_physical()
            .replace_strict(
                distinct.to_physical(),
                pl.select(text).to_series(),
                default=None,
                return_dtype=pl.String,
            )
        )
        frame = frame.with_columns(words)
    return frame
