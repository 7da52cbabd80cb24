"""Exact conversion of the profilers' microsecond text, and the times that they lost."""

import polars as pl

from npulens.model.notes import counted

# Beyond the year 2060. The sum or difference of any three times still fits an Int64.
_MAX_NS = 3 * 10**18
_SECOND_NS = 10**9
_HOUR_NS = 3600 * _SECOND_NS


def microseconds_to_ns(text: pl.Expr) -> pl.Expr:
    """Integer nanoseconds, rounded half up; null where the text is no number.

    Unix microseconds do not fit a float64, which steps by 250 ns at that size.
    """
    femtoseconds = text.cast(pl.Decimal(38, 9), strict=False).to_physical()
    ns = ((femtoseconds + 500_000) // 1_000_000).cast(pl.Int64, strict=False)
    # A when/then would parse the text once for each mention of `ns`.
    return ns.clip(-_MAX_NS, _MAX_NS).replace([-_MAX_NS, _MAX_NS], None)


def zero_is_unset(spans: pl.DataFrame) -> bool:
    """Whether the clock's zero lies so far before these spans that no event can have begun there.

    Profilers write 0 for a time that they lost, while some traces truly count from 0.
    """
    start, is_real = pl.col("start_ns"), pl.col("start_ns") > 0
    first, last, longest_at_zero = spans.select(
        first=start.filter(is_real).min(),
        last=(start + pl.col("dur_ns")).filter(is_real).max(),
        longest=pl.col("dur_ns").filter(~is_real).max(),
    ).row(0)
    if last is None:
        return False
    return bool(first > max(10 * (last - first), _HOUR_NS if longest_at_zero else _SECOND_NS))


def lost_times(count: int, noun: str) -> str:
    return f"{counted(count, noun)} at time 0 left out: the profiler lost the real time."
