"""Exact conversion of the profilers' microsecond text."""

import polars as pl

# Beyond the year 2060. The sum or difference of any three times still fits an Int64.
_MAX_NS = 3 * 10**18


def microseconds_to_ns(text: pl.Expr) -> pl.Expr:
    """Integer nanoseconds, rounded half up; null where the text is no number.

    Unix microseconds do not fit a float64, which steps by 250 ns at that size.
    """
    femtoseconds = text.cast(pl.Decimal(38, 9), strict=False).to_physical()
    ns = ((femtoseconds + 500_000) // 1_000_000).cast(pl.Int64, strict=False)
    # A when/then would parse the text once for each mention of `ns`.
    return ns.clip(-_MAX_NS, _MAX_NS).replace([-_MAX_NS, _MAX_NS], None)
