"""Exact conversion of the profilers' microsecond text."""

import polars as pl


def microseconds_to_ns(text: pl.Expr) -> pl.Expr:
    """Integer nanoseconds, rounded half up; null where the text is no number.

    Unix microseconds do not fit a float64, which steps by 250 ns at that size.
    """
    femtoseconds = text.cast(pl.Decimal(38, 9), strict=False).to_physical()
    return ((femtoseconds + 500_000) // 1_000_000).cast(pl.Int64, strict=False)
