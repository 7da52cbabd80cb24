"""Reading fields out of slices' arguments, which stay JSON text until someone asks."""

import re

import polars as pl

from npulens.model.tables import SHAPES, WORDS

JSON_STRING = r'"(?:[^"\\]|\\.)*"'
# Ascend joins the items of a list with a semicolon and a line break.
_ASCEND_SEPARATOR = r";\s*"


def member_pattern(key: str, value: str = JSON_STRING) -> str:
    """A regular expression for one member of a JSON object, capturing its value."""
    return rf"{_key_pattern(key)}({value})"


def _key_pattern(*keys: str) -> str:
    literals = "|".join(re.escape(key).replace("\\ ", " ") for key in keys)
    return rf'"(?:{literals})"\s*:\s*'


def raw_member(key: str) -> pl.Expr:
    """Just one member of `args`, a text or a list of flat items, still as JSON."""
    value = rf"{JSON_STRING}|\[[\d\s,\[\]-]*\]|\[[^\]]*\]"
    # Unlike `extract`, this needs no capture groups, and is several times faster for it.
    return pl.col("args").str.extract_all(member_pattern(key, value)).list.first()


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
    nested = pl.col("args").str.extract(member_pattern("Input Dims", r"\[[\d\s,\[\]-]*\]"))
    items = (
        nested.str.replace_all(r"\s", "")
        .str.replace_all(r"^\[|\]$", "")
        .str.replace_all(r"\[(?:\[[^\[\]]*\],?)+\]", "[]")
    )
    listed = parse_shapes(items.str.replace_all("],[", ";", literal=True))
    kineto = pl.when(items == "").then(pl.lit([], SHAPES)).otherwise(listed)
    return pl.coalesce(kineto, parse_shapes(text_arg("Input Dims")))


def input_dtypes() -> pl.Expr:
    """A host op's input types, as the profiler spells them."""
    listed = member_pattern("Input type", rf"\[(?:\s*{JSON_STRING}\s*,?)*\s*\]")
    kineto = pl.col("args").str.extract(listed).str.json_decode(WORDS)
    return pl.coalesce(kineto, split_items(text_arg("Input type")))
