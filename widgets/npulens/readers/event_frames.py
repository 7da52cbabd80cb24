"""Sorts parsed trace events into one frame for each kind of event."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import polars as pl

from npulens.model.arguments import JSON_STRING, decode_text, int_arg
from npulens.readers.json_events import Event
from npulens.readers.times import microseconds_to_ns

_STACK_KEY = '"Call stack"'
_AFTER_STACK_KEY = rf"(?s)^\s*:\s*(?<stack>{JSON_STRING})\s*(?<comma>,)?(?<rest>.*)"
_IN_ID2 = rf'"(?:local|global)"\s*:\s*({JSON_STRING}|[\w.-]+)'
_PAIRED_PHASES = "BEbeSF"
_ROW_BREAK = msgspec.Raw(b"\0")
_encode_lines = msgspec.json.Encoder().encode_lines


class EventFrames(NamedTuple):
    """All have pid, and all but counters tid, as text. Times are on the file's own clock."""

    spans: pl.DataFrame  # category, name, start_ns, dur_ns, args, call_stack, sequence
    flow_points: pl.DataFrame  # category, id, is_local (to its process), is_start, time_ns
    counters: pl.DataFrame  # name, id, args, and time_ns, which becomes the list times_ns
    metadata: pl.DataFrame  # name, args
    halves: pl.DataFrame  # phase, category, name, id, time_ns, args: begins and ends
    instants: pl.DataFrame  # the same columns, for every other event


def as_rows(events: list[Event]) -> bytes:
    """The events as CSV. One buffer reaches Polars far faster than an object per value.

    msgspec ends each value with a line feed, so that is the separator, and a NUL starts each row.
    JSON values hold neither, so nothing is quoted.
    """
    fields: list[msgspec.Raw] = []
    for values in map(msgspec.structs.astuple, events):
        fields.append(_ROW_BREAK)
        fields += values
    return _encode_lines(fields)


def split_by_phase(rows: list[bytes], words: pl.Categories) -> EventFrames:
    """Frames from results of `as_rows`. Words stay JSON, as codes, until `concat_frames`."""
    events = _table(b"".join(rows), words).lazy()
    phase = pl.col("phase")

    def phases(letters: str) -> pl.Expr:
        return phase.is_in(list(letters))

    id2 = pl.col("id2")
    event_id = pl.coalesce(id2.str.extract(_IN_ID2), "id").alias("id")
    name, counter_id = (field.cast(pl.Categorical(words)) for field in (pl.col("name"), event_id))
    # A filtered column would keep the text of the whole batch alive, so it is copied.
    args = pl.concat_str("args", pl.lit(""))
    is_sample = (phase == "C") & pl.col("time_ns").is_not_null()
    point = ("pid", "tid", "category", event_id.str.strip_chars('"'), "time_ns")
    rest = (*point, "phase", name, args)
    spans, *others = pl.collect_all(
        [
            events.filter(phase == "X").select(
                *("pid", "tid", "category", name),
                pl.col("args").str.splitn(_STACK_KEY, 2).struct.rename_fields(["args", "tail"]),
                start_ns="time_ns",
                dur_ns=_nanoseconds("dur"),
            ),
            # A step of a flow ends one arrow and starts the next.
            pl.concat(
                events.filter(phases(letters)).select(
                    *point, is_start=is_start, is_local=id2.str.contains('"local"', literal=True)
                )
                for letters, is_start in (("st", True), ("tf", False))
            ),
            events.filter(is_sample).select("pid", name, counter_id, "time_ns", args),
            events.filter(phase == "M").select("pid", "tid", name, args),
            events.filter(phases(_PAIRED_PHASES)).select(rest),
            events.filter(~is_sample, ~phases(f"XstfM{_PAIRED_PHASES}")).select(rest),
        ]
    )
    return EventFrames(_split_off_stacks(spans.unnest("args"), words), *others)


def _table(rows: bytes, words: pl.Categories) -> pl.DataFrame:
    # A line feed stands on each side of a row break too, which makes two empty columns.
    schema = pl.Schema(dict.fromkeys(("before", *Event.__struct_fields__, "after"), pl.String))
    schema.update(dict.fromkeys(("pid", "tid", "cat"), pl.Categorical(words)))
    return (
        pl.scan_csv(
            rows,
            has_header=False,
            skip_rows=1,
            separator="\n",
            eol_char="\0",
            quote_char=None,
            schema=schema,
            empty_string_is_null=False,
            raise_if_empty=False,
        )
        .select(
            *("pid", "tid", "name", "id", "id2", "dur", "args"),
            phase=_unquoted("ph"),
            category="cat",
            time_ns=_nanoseconds("ts"),
        )
        .collect()
    )


def _unquoted(field: str) -> pl.Expr:
    return pl.col(field).str.strip_chars('"')


def _nanoseconds(field: str) -> pl.Expr:
    return microseconds_to_ns(_unquoted(field).map_batches(_with_decimal_points, pl.String))


def _with_decimal_points(times: pl.Series) -> pl.Series:
    """A time in quotes may have a decimal comma. One that could mark thousands stays no number."""
    if not times.str.contains(",", literal=True).any():
        return times
    is_ambiguous = times.str.contains(r"^[1-9]\d{0,2},\d{3}$")
    return times.zip_with(is_ambiguous, times.str.replace(",", ".", literal=True))


def _split_off_stacks(spans: pl.DataFrame, words: pl.Categories) -> pl.DataFrame:
    """Stacks are most of a trace's bytes and repeat, so only distinct ones are looked into."""
    tail, stack = pl.col("tail"), pl.col("stack")
    tails = (
        spans.lazy()
        .select(tail.drop_nulls().unique())
        .with_columns(parts=tail.str.extract_groups(_AFTER_STACK_KEY))
        .unnest("parts")
        .select(
            tail,
            call_stack=stack.cast(pl.Categorical(words)),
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


def concat_frames(batches: Sequence[EventFrames], words: pl.Categories) -> EventFrames:
    """The batches as one, with their words decoded. A missing name or id is empty."""
    json = pl.lit(words.to_series())
    is_string = json.str.starts_with('"')
    text = pl.coalesce(decode_text(pl.when(is_string).then(json)), json.replace("null", ""))
    # Gathered strings share their bytes, so each word is kept once. The last stands for null.
    required = pl.select(text.append(pl.lit(""))).to_series()
    optional = required.replace("", None)

    def decoded(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(
            pl.lit(optional if name in ("category", "call_stack") else required)
            .gather(pl.col(name).to_physical().fill_null(len(required) - 1))
            .alias(name)
            for name in frame.select(pl.selectors.categorical()).columns
        )

    events = EventFrames(*map(pl.concat, zip(*batches, strict=True)))
    # Readings repeat, so each is decoded, parsed and put in order once.
    readings = events.counters.group_by(pl.exclude("time_ns")).agg(times_ns="time_ns")
    return EventFrames(*map(decoded, events._replace(counters=readings)))
