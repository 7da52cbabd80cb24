"""Numbers in a table that a spreadsheet may have saved in its own locale's notation.

Polars' cast is the judge of what is a number. A column is read in the notation that its cells
allow, and one that allows both follows the rest of the table.
"""

import re
from typing import NamedTuple

import polars as pl

from npulens.errors import InputError
from npulens.model.notes import Warn, counted

LINE = "line number"
_ADVICE = "Save it with a decimal point and no thousands separator."


class _Notation(NamedTuple):
    decimal: str
    thousands: str

    def plain(self, text: pl.Expr) -> pl.Expr:
        """With a decimal point alone, or null where the text is no number in this notation."""
        groups = rf"^[-+]?[1-9]\d{{0,2}}(?:{re.escape(self.thousands)}\d{{3}})+(?:\D|$)"
        ungrouped = (
            pl.when(text.str.contains(groups))
            .then(text.str.replace_all(self.thousands, "", literal=True))
            .when(~text.str.contains(self.thousands, literal=True))
            .then(text)
        )
        plain = ungrouped.str.replace(self.decimal, ".", literal=True)
        return pl.when(_is_number(plain)).then(plain)


_POINT, _COMMA = _Notation(".", ","), _Notation(",", ".")


def with_plain_numbers(cells: pl.DataFrame, names: list[str], warn: Warn) -> pl.DataFrame:
    """The columns of these names as text that Polars can cast."""
    if all(cells.select(_is_number(pl.col(names)).all()).row(0)):
        return cells
    # Spaces and apostrophes can only separate thousands. NFKC gives full-width digits as ASCII.
    cells = cells.with_columns(
        pl.col(names).str.normalize("NFKC").str.replace_all(r"[\s'\u2019]", "")
    )
    shown = {name: _notation_shown(cells, name) for name in names}
    in_table = set(filter(None, shown.values()))
    for name in names:
        plain = (shown[name] or _notation_implied(cells, name, in_table)).plain(pl.col(name))
        if (bad := cells.filter(pl.col(name).is_not_null(), plain.is_null())).height:
            what = f"{counted(bad.height, 'cell')} of {name!r} with no number"
            warn(f"{what} ({bad[name][0][:40]!r}) read as missing, {where(bad)}.")
        cells = cells.with_columns(plain.alias(name))
    return cells


def where(rows: pl.DataFrame) -> str:
    return f"{'in' if rows.height == 1 else 'the first in'} line {rows[LINE][0]:,}"


def _is_number(text: pl.Expr) -> pl.Expr:
    is_finite = text.cast(pl.Float64, strict=False).is_finite()
    return is_finite.fill_null(False) | text.is_null()


def _notation_shown(cells: pl.DataFrame, name: str) -> _Notation | None:
    """The notation of the cells that are a number in only one of the two."""
    point, comma = (notation.plain(pl.col(name)).is_not_null() for notation in (_POINT, _COMMA))
    with_point, with_comma = (
        _example(cells, name, only) for only in (point > comma, comma > point)
    )
    if with_point and with_comma:
        raise InputError(
            f"it mixes decimal commas ({with_comma}) and points ({with_point}). {_ADVICE}"
        )
    return _COMMA if with_comma else _POINT if with_point else None


def _notation_implied(cells: pl.DataFrame, name: str, in_table: set[_Notation]) -> _Notation:
    if len(in_table) == 1:
        return next(iter(in_table))
    column = pl.col(name)
    is_either = _POINT.plain(column) != _COMMA.plain(column)
    # With no comma in sight, 1.234 is as the profiler wrote it.
    is_doubtful = is_either if in_table else is_either & column.str.contains(",")
    if either := _example(cells, name, is_doubtful):
        raise InputError(f"the separator of {either} may mark decimals or thousands. {_ADVICE}")
    return _POINT


def _example(cells: pl.DataFrame, name: str, condition: pl.Expr) -> str | None:
    found = cells.select(LINE, name).filter(condition)
    return f"{found[name][0]!r} in line {found[LINE][0]:,}" if found.height else None
