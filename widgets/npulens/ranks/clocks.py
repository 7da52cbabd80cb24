"""Puts the ranks on one time axis.

The members of a collective leave it together, however far apart they entered. So the difference
between their recorded ends estimates the difference between their clocks.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from npulens.errors import InputError
from npulens.ranks.call_kinds import IS_POINT_TO_POINT, IS_ROOTED
from npulens.ranks.wording import listed

# Every collective, the clocks as recorded, or the id of one collective.
AlignOn: TypeAlias = Literal["collectives", "recorded"] | int

_OFFSETS = pl.Schema({"rank": pl.Int64, "clock_offset_ns": pl.Int64})


@dataclass(frozen=True)
class Clocks:
    # The Unix time of the axis' zero.
    origin_ns: int
    # By rank: `clock_offset_ns`, added to its clock, and `shift_ns`, added to its profile's times.
    shifts: pl.DataFrame
    description: str


def align_clocks(origins: pl.DataFrame, members: pl.DataFrame, on: AlignOn) -> Clocks:
    """`origins` has each `rank` and its `origin_ns`. `members` is from `match_collectives`."""
    # Relative, because a median passes through floats.
    origin = pl.col("origin_ns") - origins["origin_ns"].min()
    ends = members.join(origins.with_columns(origin), on="rank").select(
        "rank",
        "collective",
        "name",
        is_rooted=IS_ROOTED,
        is_sent=IS_POINT_TO_POINT,
        may_differ=_may_end_apart(),
        end_ns=pl.col("origin_ns") + pl.col("start_ns") + pl.col("dur_ns"),
    )
    offsets, description = _estimate(ends, origins["rank"], on)
    offset = pl.col("clock_offset_ns").fill_null(0)
    start = pl.col("origin_ns") + offset
    ranks = origins.join(offsets, on="rank", how="left", maintain_order="left")
    shifts = ranks.select("rank", offset, shift_ns=start - start.min())
    return Clocks(ranks.select(start.min()).item(), shifts, description)


def _estimate(ends: pl.DataFrame, ranks: pl.Series, on: AlignOn) -> tuple[pl.DataFrame, str]:
    if on == "recorded":
        return (
            _OFFSETS.to_frame(),
            "Clocks are as recorded, so skew between hosts looks like delay.",
        )
    shared = ends.filter(~pl.col("is_rooted"), ~pl.col("may_differ"))
    if on == "collectives":
        if shared.is_empty():
            return _OFFSETS.to_frame(), "Clocks are as recorded: no collective can align them."
        first, basis = shared, "the ends of their collectives"
    elif type(on) is int and (first := ends.filter(collective=on)).height:
        basis = f"the end of {first['name'][0]}"
    else:
        raise InputError(
            f"Clocks align on 'collectives', 'recorded' or the id of a collective, not {on!r}."
        )
    reference = first["rank"].min()
    start = _unmoved(first) if on == "collectives" else _spread(first, _unmoved(first))
    offsets = linked = _reach(shared, start)
    # Ranks that share nothing with the reference can still agree among themselves.
    while (rest := shared.join(offsets, on="rank", how="anti")).height:
        offsets = pl.concat([offsets, _reach(rest, _unmoved(rest))])
    largest_ms = offsets.select(pl.col("clock_offset_ns").abs().max()).item() / 1e6
    description = (
        f"Clocks are aligned to rank {reference!r} on {basis}, "
        f"which moves them by up to {largest_ms:,.3f} ms."
    )
    if apart := sorted(set(ranks) - set(linked["rank"])):
        description += f" No collective ties these ranks to it: {listed(apart)}."
    return offsets, description


def _may_end_apart() -> pl.Expr:
    """A send may leave its data in a buffer. It ends with the receive only if that was waiting."""
    way, dur = pl.col("direction"), pl.col("dur_ns")
    sign = way.replace_strict({"recv": 1, "send": -1}, default=0, return_dtype=pl.Int64)
    waited_ns = (sign * dur).sum().over("collective")
    longest_ns = waited_ns.max().over("rank", "peer", "direction")
    return (sign != 0) & (longest_ns > 0) & (waited_ns < longest_ns / 4)


def _reach(ends: pl.DataFrame, offsets: pl.DataFrame) -> pl.DataFrame:
    """Collectives align ranks best, so sends only lead from one set of such ranks to the next."""
    collectives, sends = ends.filter(~pl.col("is_sent")), ends.filter("is_sent")
    while True:
        offsets = _spread(collectives, offsets)
        reached = _neighbours(sends, offsets)
        if reached.is_empty():
            return offsets
        shares = pl.col("rank").is_in(collectives["rank"].unique().implode())
        offsets = pl.concat(
            [offsets, reached.sort("rank").filter(~shares | (shares.cum_sum() == 1))]
        )


def _unmoved(ends: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([(ends["rank"].min(), 0)], _OFFSETS, orient="row")


def _spread(ends: pl.DataFrame, offsets: pl.DataFrame) -> pl.DataFrame:
    """Adds the ranks that share a collective with aligned ones, then theirs, and so on."""
    while (reached := _neighbours(ends, offsets)).height:
        offsets = pl.concat([offsets, reached])
    return offsets


def _neighbours(ends: pl.DataFrame, offsets: pl.DataFrame) -> pl.DataFrame:
    agreed = (
        ends.join(offsets, on="rank")
        .group_by("collective")
        .agg(agreed_ns=(pl.col("end_ns") + pl.col("clock_offset_ns")).median())
    )
    lag = pl.col("agreed_ns") - pl.col("end_ns")
    return (
        ends.join(offsets, on="rank", how="anti")
        .join(agreed, on="collective")
        .group_by("rank")
        .agg(clock_offset_ns=lag.median().round().cast(pl.Int64))
    )
