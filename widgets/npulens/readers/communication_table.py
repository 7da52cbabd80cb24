"""The table of kernels that communicate: the package's, and what a user adds to it."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
import polars as pl

from npulens.errors import InputError

_MOST_BYTES = 1_000_000


class KernelEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pattern: Annotated[str, msgspec.Meta(min_length=1)]
    counts_as: Literal["collective", "helper", "computing"] = "collective"
    type: str | None = None


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1] = 1
    kernel: list[KernelEntry] = []


class _BuiltInTable(_Table):
    types: dict[str, str] = {}


_Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | KernelEntry
Communication: TypeAlias = _Source | Sequence[_Source] | None


def users_entries(given: Communication) -> tuple[KernelEntry, ...]:
    """Read and checked now, so that they can go to another process."""
    if given is None:
        return ()
    sources = given if isinstance(given, list | tuple) else [given]
    entries = tuple(entry for source in sources for entry in _entries_in(source))
    for entry in entries:
        try:
            pl.Series([""]).str.contains(entry.pattern)
        except pl.exceptions.ComputeError as error:
            raise InputError(
                f"The communication pattern {entry.pattern!r} is not a regular expression: {error}"
            ) from None
    return entries


def classify(texts: pl.Series, own: Sequence[KernelEntry]) -> pl.DataFrame:
    """For each kernel `text` that an entry fits: its `entry` number, `counts_as` and `type`."""
    entries = [*own, *_built_in().kernel]
    name = texts.drop_nulls().unique().alias("text")
    # It would pass for the start of the parameters.
    plain = name.str.replace_all("(anonymous namespace)::", "", literal=True)
    fits = (
        pl.when(pl.lit(name if number < len(own) else plain).str.contains(entry.pattern)).then(
            number
        )
        for number, entry in enumerate(entries)
    )
    table = pl.DataFrame(
        [(number, entry.counts_as, entry.type) for number, entry in enumerate(entries)],
        {"entry": pl.Int32, "counts_as": pl.String, "type": pl.String},
        orient="row",
    )
    return name.to_frame().with_columns(entry=pl.coalesce(fits)).join(table, on="entry")


def type_named_in(texts: pl.Series) -> pl.Series:
    """`AllGather` for `nccl:_all_gather_base`, and null for a text that names no collective."""
    distinct = texts.drop_nulls().unique()
    if distinct.is_empty():
        return texts
    words = distinct.str.to_lowercase().str.replace_all(r"\(anonymous namespace\)|[<(].*|_", "")
    types = pl.coalesce(
        pl.when(pl.lit(words).str.contains(spelling)).then(pl.lit(name))
        for name, spelling in _built_in().types.items()
    )
    return texts.replace_strict(distinct, pl.select(types).to_series(), return_dtype=pl.String)


@cache
def _built_in() -> _BuiltInTable:
    text = files("npulens.readers").joinpath("communication.toml").read_bytes()
    return msgspec.toml.decode(text, type=_BuiltInTable)


def _entries_in(source: object) -> list[KernelEntry]:
    if isinstance(source, KernelEntry):
        return [source]
    if isinstance(source, Mapping):
        try:
            return [msgspec.convert(dict(source), KernelEntry)]
        except msgspec.ValidationError as error:
            raise InputError(f"The communication entry {source!r} is not valid: {error}.") from None
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"communication= takes dicts and paths of TOML files, not {source!r}.")
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(
            f"There is no file {path}. communication= takes a TOML file, or a dict such as "
            '{"pattern": "my_allreduce"}.'
        )
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is too large for a table of kernels: the limit is 1 MB.")
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=_Table).kernel
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"{path} cannot be read as a table of kernels: {error}") from None
