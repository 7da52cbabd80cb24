"""Finds which calls of different ranks are one and the same."""

import polars as pl

from npulens.model.notes import Warn, counted
from npulens.ranks.call_kinds import IS_NUMBERED, IS_POINT_TO_POINT, IS_ROOTED
from npulens.ranks.clocks import align_clocks

# Every member of one of these gives a tensor of the same size.
_IS_EVEN = pl.col("op_type").str.contains(r"(?i)^(?:all_?reduce|all_?gather|reduce_?scatter)$")
_KEY = ["group", "label", "counted_in", "size"]
# Clocks that were aligned by a constant may still differ by this much.
_CLOCK_DOUBT_NS = 1_000_000


def match_collectives(calls: pl.DataFrame, origins: pl.DataFrame, warn: Warn) -> pl.DataFrame:
    """The rows of `calls` that another rank shares, with the `collective` that they belong to.

    `calls` holds every rank's collectives, in order of rank and then time. `origins` has each
    `rank` and its `origin_ns`.
    """
    group = pl.col("group")
    all_sized = pl.col("elements").is_not_null().all().over("group", "label")
    keyed = (
        calls.filter(~IS_POINT_TO_POINT)
        .with_columns(
            label=pl.when(IS_NUMBERED).then("name").otherwise(pl.coalesce("op_type", "name")),
            counted_in=pl.when(~IS_NUMBERED).then("step"),
        )
        .with_columns(size=pl.when(~IS_NUMBERED, _IS_EVEN, all_sized).then("elements"))
        .with_columns(
            turn=pl.int_range(pl.len()).over("rank", *_KEY), turns=pl.len().over("rank", *_KEY)
        )
    )
    # Where ranks made different numbers of calls, their order says nothing of which is which.
    matched = keyed.filter(pl.len().over(*_KEY, "turns", "turn") > 1)
    in_order = numbered(matched, [*_KEY, "turns", "turn"])
    members = _run_together(in_order, origins)
    if calls["rank"].n_unique() > 1:
        if apart := in_order.height - members.height:
            warn(
                "Left out, as matching by order paired calls that did not run at the same time: "
                f"{counted(apart, 'collective')}. The traces may lack some calls."
            )
        # A group of one rank has nobody to match.
        is_shared = (pl.col("rank").n_unique().over("group") > 1) | group.is_null()
        if alone := keyed.filter(is_shared).height - matched.height:
            warn(f"Left out, as no other rank has the same: {counted(alone, 'collective')}.")
        if matched.select((~IS_NUMBERED & group.is_null()).any()).item():
            warn(
                "These traces do not name their process groups, so collectives are matched by "
                "type and order. That holds only if all ranks are in one group."
            )
    return numbered(members, ["collective"]).drop("label", "counted_in", "size", "turn", "turns")


def match_sends(calls: pl.DataFrame, warn: Warn) -> pl.DataFrame:
    """As `match_collectives`. Between two ranks, sends and receives pair up in order."""
    rank, peer, way = pl.col("rank"), pl.col("peer"), pl.col("direction")
    sends = calls.drop_nulls("direction")
    pair = ["group", "low", "high", "step"]
    sender = pl.when(way == "send").then(rank).otherwise(peer)
    key = [*pair, "sender"]
    turns = (
        sends.filter(peer != rank)
        .with_columns(low=pl.min_horizontal(rank, peer), high=pl.max_horizontal(rank, peer))
        .with_columns(sender=pl.when((way != "both").all().over(pair)).then(sender))
        .with_columns(turn=pl.int_range(pl.len()).over(rank, *key), turns=pl.len().over(rank, *key))
    )
    matched = turns.filter(pl.len().over(*key, "turns", "turn") == 2)
    if (alone := sends.height - matched.height) and calls["rank"].n_unique() > 1:
        warn(
            f"Left out, as the other side was not found: {alone:,} of "
            f"{counted(sends.height, 'send or receive', 'sends and receives')}."
        )
    return numbered(matched, [*key, "turn"])


def numbered(members: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    first_row = pl.col("row").min().over(key)
    return (
        members.with_row_index("row")
        .with_columns(collective=first_row.rank("dense").cast(pl.Int64) - 1)
        .drop("row")
    )


def _run_together(members: pl.DataFrame, origins: pl.DataFrame) -> pl.DataFrame:
    """Order proves nothing if calls are missing. True members all run when the last arrives."""
    is_in_doubt = ~(IS_NUMBERED | IS_ROOTED.fill_null(False) | pl.col("is_on_host"))
    if not members.select(is_in_doubt.any()).item():
        return members
    shifts = align_clocks(origins, members, "collectives").shifts
    start = pl.col("start_ns") + pl.col("rank").replace_strict(shifts["rank"], shifts["shift_ns"])
    end = start + pl.col("dur_ns")
    spread, together = end.max() - end.min(), end.min() - start.max()
    is_apart = (spread > _CLOCK_DOUBT_NS) & (together < spread / 100)
    return members.filter(~(is_in_doubt & is_apart.over("collective")))
