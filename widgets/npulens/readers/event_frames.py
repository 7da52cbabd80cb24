"""Sorts parsed trace events into one frame for each kind of event."""

from typing import NamedTuple, TypeAlias

import msgspec
import polars as pl

from npulens.model.arguments import JSON_STRING, decode_text
from npulens.model.tables import distinct_rows
from npulens.readers.json_events import Event
from npulens.readers.times import microseconds_to_ns

_STACK_KEY = '"Call stack"'
_AFTER_STACK_KEY = rf"(?s)^\s*:\s*(?<stack>{JSON_STRING})\s*(?<comma>,)?(?<rest>.*)"
_IN_ID2 = rf'"(?:local|global)"\s*:\s*({JSON_STRING}|[\w.-]+)'
_PAIRED_PHASES = "BEbeSF"
# A filtered column would keep the text of the whole batch alive, so it is copied.
_OWN_ARGS = pl.concat_str("args", pl.lit(""))
_ROW_BREAK = msgspec.Raw(b"\0")
_encode_lines = msgspec.json.Encoder().encode_lines

# For each column whose values repeat, the categories that all batches of a trace share.
Words: TypeAlias = dict[str, pl.Categorical]


class EventFrames(NamedTuple):
    """All have pid, and all but counters tid, as text. Times are on the file's own clock.

    Spans and flow points are the most rows, so their text, apart from `args`, is categorical.
    """

    spans: pl.DataFrame  # category, name, start_ns, dur_ns, args, call_stack
    flow_points: pl.DataFrame  # category, id (hashed), is_local (to its process), is_start, time_ns
    counters: pl.DataFrame  # name, id, args, and the list times_ns
    metadata: pl.DataFrame  # name, args
    halves: pl.DataFrame  # phase, category, name, id, time_ns, args: begins and ends
    instants: pl.DataFrame  # the same columns, for every other event


def new_words() -> Words:
    repeating = ("pid", "tid", "category", "name", "id", "call_stack")
    return {name: _own_categories() for name in repeating}


def _own_categories() -> pl.Categorical:
    return pl.Categorical(pl.Categories.random())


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


def split_by_phase(rows: list[bytes], words: Words) -> EventFrames:
    """Frames from results of `as_rows`. Words stay JSON, as codes, until `concat_frames`."""
    events = _table(b"".join(rows), words).lazy()
    rows.clear()
    phase = pl.col("phase")

    def phases(letters: str) -> pl.Expr:
        return phase.is_in(list(letters))

    id2 = pl.col("id2")
    event_id = pl.coalesce(id2.str.extract(_IN_ID2), "id").alias("id")
    name, counter_id = pl.col("name").cast(words["name"]), event_id.cast(words["id"])
    is_sample = (phase == "C") & pl.col("time_ns").is_not_null()
    bare_id, point = event_id.str.strip_chars('"'), ("pid", "tid", "category", "time_ns")
    rest = (*point, bare_id, "phase", name, _OWN_ARGS)
    spans, *others = pl.collect_all(
        [
            events.filter(phase == "X").select(
                *("pid", "tid", "category", name),
                "args",
                start_ns="time_ns",
                dur_ns=_nanoseconds("dur"),
            ),
            # A step of a flow ends one arrow and starts the next.
            pl.concat(
                events.filter(phases(letters)).select(
                    *point,
                    bare_id.hash(),
                    is_start=is_start,
                    is_local=id2.str.contains('"local"', literal=True),
                )
                for letters, is_start in (("st", True), ("tf", False))
            ),
            # Readings repeat, so each is kept, decoded and put in order once.
            events.filter(is_sample)
            .group_by("pid", name, counter_id, "args")
            .agg(times_ns="time_ns")
            .with_columns(_OWN_ARGS),
            events.filter(phase == "M").select("pid", "tid", name, _OWN_ARGS),
            events.filter(phases(_PAIRED_PHASES)).select(rest),
            events.filter(~is_sample, ~phases(f"XstfM{_PAIRED_PHASES}")).select(rest),
        ]
    )
    return EventFrames(_split_off_stacks(spans, words["call_stack"]), *others)


def _table(rows: bytes, words: Words) -> pl.DataFrame:
    # A line feed stands on each side of a row break too, which makes two empty columns.
    schema = pl.Schema(dict.fromkeys(("before", *Event.__struct_fields__, "after"), pl.String))
    schema.update(pid=words["pid"], tid=words["tid"], cat=words["category"])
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


def _split_off_stacks(spans: pl.DataFrame, stacks: pl.Categorical) -> pl.DataFrame:
    """Stacks are most of a trace's bytes and repeat, so only distinct ones are looked into."""
    if not spans["args"].str.contains(_STACK_KEY, literal=True).any():
        return spans.with_columns(_tight(spans.select(_OWN_ARGS)), call_stack=pl.lit(None, stacks))
    distinct, position = distinct_rows(spans.select("args"))
    head, tail, stack = pl.col("head"), pl.col("tail"), pl.col("stack")
    parts = pl.col("args").str.splitn(_STACK_KEY, 2).struct.rename_fields(["head", "tail"])
    distinct = distinct.select(parts).unnest("args")
    tails = (
        distinct.lazy()
        .select(tail.drop_nulls().unique())
        .with_columns(parts=tail.str.extract_groups(_AFTER_STACK_KEY))
        .unnest("parts")
        .select(
            tail,
            call_stack=stack.cast(stacks),
            was_last=stack.is_not_null() & pl.col("comma").is_null(),
            rest=pl.coalesce("rest", _STACK_KEY + tail),
        )
    )
    head = pl.when("was_last").then(head.str.strip_chars_end(", \t\r")).otherwise(head)
    split = (
        distinct.lazy()
        .join(tails, on="tail", how="left", maintain_order="left")
        .select("call_stack", args=pl.concat_str(head, "rest", ignore_nulls=True))
        .collect()
    )
    # Gathered strings share their bytes, so arguments that repeat are kept once.
    return spans.with_columns(_tight(split).gather(position), split["call_stack"].gather(position))


def _tight(frame: pl.DataFrame) -> pl.Series:
    """A copy of `args` without the spare room of a growing buffer, which can be half of it."""
    return pl.read_ipc(frame.select("args").write_ipc(None).getvalue()).to_series()


def concat_frames(batches: list[EventFrames], words: Words) -> EventFrames:
    """The batches as one, with their words decoded. Empties the list, to free its memory."""
    events = EventFrames(*map(pl.concat, zip(*batches, strict=True)))
    batches.clear()
    texts = {name: _decoded(name, dtype) for name, dtype in words.items()}
    codes = {name: text.cast(_own_categories()) for name, text in texts.items()}

    def looked_up(frame: pl.DataFrame, table: dict[str, pl.Series]) -> pl.DataFrame:
        return frame.with_columns(
            table[name].gather(frame[name].to_physical().fill_null(len(table[name]) - 1))
            for name in frame.select(pl.selectors.categorical()).columns
        )

    readings = events.counters.group_by(pl.exclude("times_ns")).agg(
        pl.col("times_ns").explode(empty_as_null=False)
    )
    spans, flow_points, *others = events._replace(counters=readings)
    return EventFrames(
        # Each gather from many chunks would join them again.
        looked_up(spans, codes).with_columns(spans["args"].rechunk()),
        looked_up(flow_points, codes),
        *(looked_up(frame, texts) for frame in others),
    )


def _decoded(name: str, dtype: pl.Categorical) -> pl.Series:
    """Each category as text, and last what stands for null. A missing name or id is empty."""
    json = pl.lit(dtype.categories.to_series())
    is_string = json.str.starts_with('"')
    text = pl.coalesce(decode_text(pl.when(is_string).then(json)), json.replace("null", ""))
    text = text.append(pl.lit(""))
    if name in ("category", "call_stack"):
        text = text.replace("", None)
    return pl.select(text.alias(name)).to_series()
