"""Reading fields out of slices' arguments, which stay JSON text until someone asks.

A member is found by its key, and only its value goes to a JSON parser. Parsing every slice's
arguments whole, as `str.json_path_match` does, takes five to ten times as long.
"""

import re
from collections.abc import Callable
from typing import Any

import msgspec
import polars as pl

from npulens.model.tables import SHAPES, WORDS

JSON_STRING = r'"(?:[^"\\]|\\.)*"'
_TEXT_OR_LIST = rf"{JSON_STRING}|\[[\d\s,\[\]-]*\]|\[(?:\s*{JSON_STRING}\s*,?)*\s*\]"
# Ascend joins the items of a list with a semicolon and a line break.
_ASCEND_SEPARATOR = r";\s*"
# Without the hook, a number too large for a float is an error.
_DECODER = msgspec.json.Decoder(float_hook=float)


def parse_arguments(text: str | None) -> dict[str, Any]:
    """All of one slice's arguments."""
    try:
        arguments = _DECODER.decode(text or "{}")
    except msgspec.DecodeError:
        # Python refuses an integer of thousands of digits.
        arguments = text
    return arguments if isinstance(arguments, dict) else {"args": arguments}


def member_pattern(key: str, value: str = JSON_STRING) -> str:
    """A regular expression for one member of a JSON object, capturing its value."""
    return rf"{_key_pattern(key)}({value})"


def _key_pattern(*keys: str) -> str:
    literals = "|".join(re.escape(key).replace("\\ ", " ") for key in keys)
    return rf'"(?:{literals})"\s*:\s*'


def raw_member(key: str) -> pl.Expr:
    """Just one member of `args`, a text, or a list of texts or of sizes, still as JSON."""
    # Unlike `extract`, this needs no capture groups, and is several times faster for it.
    return pl.col("args").str.extract_all(member_pattern(key, _TEXT_OR_LIST)).list.first()


def raw_members(*keys: str) -> pl.Expr:
    """Those of these members that are there, with commas between."""
    return (
        pl.col("args").str.extract_all(f"{_key_pattern(*keys)}(?:{_TEXT_OR_LIST})").list.join(",")
    )


def decode_text(json_string: pl.Expr) -> pl.Expr:
    return json_string.str.json_decode(pl.String)


def text_arg(key: str) -> pl.Expr:
    return decode_text(pl.col("args").str.extract(member_pattern(key)))


def int_arg(*keys: str) -> pl.Expr:
    """The first member with one of these keys, which hold no digit or minus sign."""
    # Patterns without groups run several times faster.
    member = pl.col("args").str.extract(_key_pattern(*keys) + '"?-?[0-9]+', 0)
    return member.str.strip_chars_start("".join(keys) + '": \t\r\n').cast(pl.Int64, strict=False)


def parse_shapes(text: pl.Expr) -> pl.Expr:
    """`32,1024;;8` as `[[32, 1024], [], [8]]`. An empty item is a scalar or an absent input."""
    sizes = pl.element().str.extract_all(r"-?\d+").cast(pl.List(pl.Int64), strict=False)
    return text.str.split(";").list.eval(sizes).cast(SHAPES)


def split_items(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(_ASCEND_SEPARATOR, ";").str.split(";")


def input_shapes() -> pl.Expr:
    """A host op's input shapes, from either profiler. A list of tensors has the shape `[]`."""

    def flat(shapes: list[list[int | list[Any]]]) -> list[list[int | list[Any]]]:
        return [[] if list in map(type, sizes) else sizes for sizes in shapes]

    return _listed("Input Dims", list[list[int | list[Any]]], flat, parse_shapes, SHAPES)


def input_dtypes() -> pl.Expr:
    """A host op's input types, as the profiler spells them."""
    return _listed("Input type", list[str], list, split_items, WORDS)


def _listed(
    key: str,
    shape: Any,
    from_list: Callable[[Any], object],
    from_text: Callable[[pl.Expr], pl.Expr],
    dtype: pl.List,
) -> pl.Expr:
    """A member that is a JSON list in a torch.profiler trace, and one text in an Ascend trace."""
    decode = msgspec.json.Decoder(dict[str, str | shape]).decode

    def parts(member: str) -> dict[str, object]:
        try:
            value = decode(f"{{{member}}}")[key]
        except msgspec.DecodeError:
            return {}
        return {"text": value} if isinstance(value, str) else {"items": from_list(value)}

    def decoded(members: pl.Series) -> pl.Series:
        # Models repeat themselves, so each distinct value is decoded once.
        distinct = members.drop_nulls().unique()
        # Nested lists reach Polars far faster as JSON than as Python objects.
        rows = pl.Series(
            [msgspec.json.encode(parts(member)) for member in distinct], dtype=pl.Binary
        )
        fields = rows.cast(pl.String).str.json_decode(
            pl.Struct({"text": pl.String, "items": dtype})
        )
        values = fields.struct.unnest().select(pl.coalesce("items", from_text(pl.col("text"))))
        places = members.replace_strict(
            distinct, range(len(distinct)), default=None, return_dtype=pl.UInt32
        )
        return values.to_series().gather(places)

    return raw_member(key).map_batches(decoded, dtype, is_elementwise=True).alias("args")
