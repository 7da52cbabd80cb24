"""The profiler's CSV tables, as it wrote them or as a spreadsheet saved them again."""

import csv
import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import polars as pl

from npulens.errors import InputError
from npulens.model.notes import Warn, counted
from npulens.readers.rounded_times import resolution_ns
from npulens.readers.sheet_numbers import LINE, where, with_plain_numbers
from npulens.readers.times import microseconds_to_ns
from npulens.readers.unpacking import read_text

MAX_TITLE_LINES = 100
_MAX_HEADER_BYTES = 1 << 16
_SEPARATORS = ",;\t|"
_MISSING = ["", "N/A", "n/a", "#N/A", "NA", "NULL", "null", "nan", "NaN", "None", "-"]


@dataclass(frozen=True)
class SheetFormat:
    """Names are headers in snake case, after `synonyms`."""

    # Name, and the header as the profiler spells it.
    required: Mapping[str, str]
    is_number: Callable[[str], bool]
    synonyms: Mapping[str, str]
    # Columns of Unix microseconds, which have more digits than a spreadsheet keeps.
    clocks: tuple[str, ...]
    # A row is of no use without these.
    essential: tuple[str, ...]

    def name_of(self, header: str) -> str:
        plain = normalize("NFKC", header).lower().replace("\u03bc", "u").replace("%", "percent")
        name = re.sub(r"\W+", "_", plain).strip("_")
        return self.synonyms.get(name, name)


def read_sheet(path: Path, form: SheetFormat, warn: Warn) -> pl.DataFrame:
    """The cells as text, null where missing, with numbers spelled as the profiler does."""

    def note(text: str) -> None:
        warn(f"{path.name}: {text}")

    text = read_text(path)
    try:
        cells = _read_cells(text, form, note)
        clocks = [name for name in form.clocks if name in cells.columns]
        numbers = [name for name in cells.columns if form.is_number(name) and name not in clocks]
        # The profiler ends times with a tab, so a spreadsheet may keep their decimal point.
        for spelled_alike in filter(None, (clocks, numbers)):
            cells = with_plain_numbers(cells, spelled_alike, note)
        for name in clocks:
            _check_clock(cells, name, note)
    except InputError as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    is_whole = pl.all_horizontal(pl.col(form.essential).is_not_null())
    if (partial := cells.filter(~is_whole)).height:
        needed = " or ".join(repr(form.required[name]) for name in form.essential)
        note(f"{counted(partial.height, 'row')} without {needed} left out, {where(partial)}.")
    return cells.filter(is_whole).drop(LINE)


def _read_cells(content: str, form: SheetFormat, warn: Warn) -> pl.DataFrame:
    with io.StringIO(content, newline=None) as file:
        header_line, separator, names = _find_header(file, form)
        body = _without_cut_row(file.read(), separator, len(names), warn)
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"two columns are named {repeated[0]!r}. Remove one of them.")
    # One spare column takes the separator that some programs end each row with.
    schema = {name or f" {index}": pl.String for index, name in enumerate([*names, ""])}
    try:
        text = pl.read_csv(
            (separator.join(map(str, range(len(schema)))) + "\n" + body).encode(),
            separator=separator,
            new_columns=list(schema),
            infer_schema=False,
        )
    except pl.exceptions.PolarsError as error:
        lines = enumerate(body.split("\n"), header_line + 1)
        if stray := next((number for number, line in lines if line.count('"') % 2), None):
            raise InputError(f"a quote in line {stray:,} is never closed. Mend it.") from None
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"its rows do not fit its header ({cause}). Export it again.") from None
    cells = text.select(pl.all().str.strip_chars().replace(_MISSING, None)).with_row_index(
        LINE, header_line + 1
    )
    if (overlong := cells.filter(pl.last().is_not_null())).height:
        raise InputError(f"a row has more cells than the header, {where(overlong)}. Mend it.")
    named = [name for name in names if name]
    return cells.select(LINE, *named).filter(pl.any_horizontal(pl.col(named).is_not_null()))


def _find_header(file: io.TextIOBase, form: SheetFormat) -> tuple[int, str, list[str]]:
    """The first line that names every required column: its number, separator and names."""
    closest: set[str] = set()
    lines = iter(lambda: file.readline(_MAX_HEADER_BYTES), "")
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
        for separator in _SEPARATORS:
            names = [form.name_of(header) for header in _split(line, separator)]
            found = form.required.keys() & names
            if len(found) == len(form.required):
                return number, separator, names
            closest = max(closest, found, key=len)
    missing = " or ".join(repr(text) for name, text in form.required.items() if name not in closest)
    raise InputError(f"it has no column {missing}. Give the profiler's table, saved as CSV UTF-8.")


def _split(line: str, separator: str) -> list[str]:
    line = line[:_MAX_HEADER_BYTES].replace("\0", "\ufffd")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _without_cut_row(body: str, separator: str, width: int, warn: Warn) -> str:
    last_line = body[body.rfind("\n") + 1 :]
    is_short = len(_split(last_line, separator)) < width or last_line.count('"') % 2
    if last_line.strip(f"{separator} \x1a") and is_short:
        warn("the last row is incomplete and left out. The file may be cut off; copy it again.")
    return body.removesuffix(last_line) if is_short else body


def _check_clock(cells: pl.DataFrame, name: str, warn: Warn) -> None:
    advice = "Use the profiler's own file, or import the column into the spreadsheet as text."
    times = cells.select(LINE, name).drop_nulls()
    digits_kept = pl.col(name).str.extract(r"\.(\d*)[eE]").str.len_chars().fill_null(0)
    exponent = pl.col(name).str.extract(r"[eE]\+?(\d+)$").cast(pl.Int64, strict=False)
    # With all 15 digits of a spreadsheet, only the last of a Unix time is gone.
    if (rounded := times.filter(exponent - digits_kept.max() > 1)).height:
        raise InputError(
            f"its times were rounded to scientific notation ({rounded[name][0]}, "
            f"{where(rounded)}), as spreadsheets do, so they are lost. {advice}"
        )
    step_us = resolution_ns(times.select(microseconds_to_ns(pl.col(name))).to_series()) // 1000
    # By chance, this many Unix times would not all end in a whole 10 µs.
    is_unix = times[name].cast(pl.Float64).ge(1e15).all()
    if times.height >= 4 and is_unix and step_us >= 10:
        warn(
            f"its times are rounded to {step_us:,} µs, as by a spreadsheet, which keeps 15 digits "
            f"at most. {advice}"
        )
