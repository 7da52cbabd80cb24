"""Divides each call into waiting for other ranks and transfer, on the job's time axis."""

import polars as pl

from npulens.ranks.call_kinds import IS_ROOTED

# Aligned clocks may still differ by this much.
_DOUBT_NS = 50_000
_START, _DUR = pl.col("start_ns"), pl.col("dur_ns")
_END = _START + _DUR


def timed_calls(calls: pl.DataFrame, shifts: pl.DataFrame) -> pl.DataFrame:
    """`Structure.calls` with `start_ns` aligned, and these columns.

    - `is_buffered`: a send that does not wait for its receive
    - `awaits`: the rank whose arrival ends the waiting, or null for a call that is not matched
    - `waiting_ns`: until then
    - `transfer_ns`: the rest. With a member missing, that is the profiler's own figure, or null.
    """
    calls = calls.join(shifts.select("rank", "shift_ns"), on="rank", maintain_order="left")
    calls = calls.with_columns(_START + pl.col("shift_ns")).drop("shift_ns").with_row_index("call")
    members = calls.select(
        *("call", "collective", "rank", "direction", "start_ns", "dur_ns"), is_rooted=IS_ROOTED
    ).drop_nulls("collective")
    is_send, is_buffered = pl.col("direction").eq_missing("send"), pl.col("is_buffered")
    last_ns = _START.max().over("collective")
    is_early = is_send & (last_ns - _DOUBT_NS > _START)
    leaves_first = last_ns - _DOUBT_NS > _END
    members = members.with_columns(
        is_buffered=is_send & (2 * (is_early & leaves_first).sum() > is_early.sum())
    ).with_columns(ready_ns=pl.when(is_buffered).then(_END).otherwise(_START))
    ready = members.select("collective", "ready_ns", awaits="rank").sort(
        "ready_ns", -pl.col("awaits")
    )
    # A member of a broadcast waits only for those that came before it left.
    until_ns = pl.when("is_rooted").then(_END + _DOUBT_NS).otherwise(2**62)
    waits = (
        members.select("call", "collective", "rank", "is_buffered", until_ns=until_ns)
        .sort("until_ns")
        .join_asof(
            ready, left_on="until_ns", right_on="ready_ns", by="collective", check_sortedness=False
        )
        .select(
            "call",
            is_buffered,
            awaits=pl.when(is_buffered).then("rank").otherwise("awaits"),
            ready_ns=pl.when(~is_buffered).then("ready_ns"),
        )
    )
    is_matched, waiting = pl.col("collective").is_not_null(), pl.col("waiting_ns")
    rest = _DUR - waiting.fill_null(0)
    return (
        calls.join(waits, on="call", how="left", maintain_order="left")
        .with_columns(
            is_buffered.fill_null(False),
            waiting_ns=pl.when(is_matched).then(
                (pl.col("ready_ns") - _START).clip(0, _DUR).fill_null(0)
            ),
        )
        .with_columns(
            transfer_ns=pl.when(is_matched & pl.col("is_whole"))
            .then(rest)
            .otherwise(pl.col("transit_ns").clip(0, rest))
        )
        .drop("call", "ready_ns")
    )
