"""Finds which collectives of different ranks are one and the same."""

import polars as pl

from npulens.model.notes import Warn, counted
from npulens.ranks.clocks import IS_ROOTED, align_clocks

# HCCL numbers each operation of a group, alike on every member: `hcom_allReduce__586_0_1`, or
# `hcom_allReduce_AicpuKernel_586_0_1`. The last digits of the stem stand for the group.
HCCL_NAME = r"(?<stem>hcom_\w+?_(?<group>\d+))(?:_-?\d+)+$"
_IS_NUMBERED = pl.col("name").str.contains(HCCL_NAME)
_IS_POINT_TO_POINT = pl.coalesce("op_type", "name").str.contains(r"(?i)send|recv|receive")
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
    # One rank may lack the table that names its groups.
    only_group = pl.when(_IS_NUMBERED & (group.min() == group.max())).then(group.min()).over("name")
    all_sized = pl.col("elements").is_not_null().all().over("group", "label")
    keyed = (
        calls.filter(~_IS_POINT_TO_POINT)
        .with_columns(
            group.fill_null(only_group),
            label=pl.when(_IS_NUMBERED).then("name").otherwise(pl.coalesce("op_type", "name")),
            counted_in=pl.when(~_IS_NUMBERED).then("step"),
        )
        .with_columns(size=pl.when(~_IS_NUMBERED, _IS_EVEN, all_sized).then("elements"))
        .with_columns(
            turn=pl.int_range(pl.len()).over("rank", *_KEY), turns=pl.len().over("rank", *_KEY)
        )
    )
    # Where ranks made different numbers of calls, their order says nothing of which is which.
    matched = keyed.filter(pl.len().over(*_KEY, "turns", "turn") > 1)
    in_order = _numbered(matched, [*_KEY, "turns", "turn"])
    members = _run_together(in_order, origins)
    if calls["rank"].n_unique() > 1:
        if apart := in_order.height - members.height:
            warn(
                "Left out, as matching by order paired calls that did not run at the same time: "
                f"{counted(apart, 'collective')}. The traces may lack some calls."
            )
        if keyed.is_empty() and calls.height:
            warn("These traces hold only sends and receives, which are not matched.")
        if alone := keyed.height - matched.height:
            warn(f"Left out, as no other rank has the same: {counted(alone, 'collective')}.")
        if matched.select((~_IS_NUMBERED & group.is_null()).any()).item():
            warn(
                "These traces do not name their process groups, so collectives are matched by "
                "type and order. That holds only if all ranks are in one group."
            )
    return _numbered(members, ["collective"]).drop("label", "counted_in", "size", "turn", "turns")


def _numbered(members: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    first_row = pl.col("row").min().over(key)
    return (
        members.with_row_index("row")
        .with_columns(collective=first_row.rank("dense").cast(pl.Int64) - 1)
        .drop("row")
    )


def _run_together(members: pl.DataFrame, origins: pl.DataFrame) -> pl.DataFrame:
    """Order proves nothing if calls are missing. True members all run when the last arrives."""
    is_in_doubt = ~(_IS_NUMBERED | IS_ROOTED.fill_null(False) | pl.col("is_on_host"))
    if not members.select(is_in_doubt.any()).item():
        return members
    shifts = align_clocks(origins, members, "collectives").shifts
    start = pl.col("start_ns") + pl.col("rank").replace_strict(shifts["rank"], shifts["shift_ns"])
    end = start + pl.col("dur_ns")
    spread, together = end.max() - end.min(), end.min() - start.max()
    is_apart = (spread > _CLOCK_DOUBT_NS) & (together < spread / 100)
    return members.filter(~(is_in_doubt & is_apart.over("collective")))
