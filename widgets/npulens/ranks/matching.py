"""Finds which collectives of different ranks are one and the same."""

import polars as pl

from npulens.model.notes import Warn, counted

# HCCL numbers each operation of a group, alike on every member: `hcom_allReduce__586_0_1`, or
# `hcom_allReduce_AicpuKernel_586_0_1`. The last digits of the stem stand for the group.
HCCL_NAME = r"(?<stem>hcom_\w+?_(?<group>\d+))(?:_-?\d+)+$"
_IS_NUMBERED = pl.col("name").str.contains(HCCL_NAME)
_IS_POINT_TO_POINT = pl.col("name").str.contains(r"(?i)send|recv|receive")
_KEY = ["group", "label", "counted_in"]


def match_collectives(calls: pl.DataFrame, warn: Warn) -> pl.DataFrame:
    """The rows of `calls` that another rank shares, with the `collective` that they belong to.

    `calls` holds every rank's collectives, in order of rank and then time.
    """
    group = pl.col("group")
    # One rank may lack the table that names its groups.
    only_group = pl.when(_IS_NUMBERED & (group.min() == group.max())).then(group.min()).over("name")
    keyed = (
        calls.filter(~_IS_POINT_TO_POINT)
        .with_columns(
            group.fill_null(only_group),
            label=pl.when(_IS_NUMBERED).then("name").otherwise(pl.coalesce("op_type", "name")),
            counted_in=pl.when(~_IS_NUMBERED).then("step"),
        )
        .with_columns(
            turn=pl.int_range(pl.len()).over("rank", *_KEY), turns=pl.len().over("rank", *_KEY)
        )
    )
    # Where ranks made different numbers of calls, their order says nothing of which is which.
    matched = keyed.filter(pl.len().over(*_KEY, "turns", "turn") > 1)
    if calls["rank"].n_unique() > 1:
        if alone := keyed.height - matched.height:
            warn(f"Left out, as no other rank has the same: {counted(alone, 'collective')}.")
        if matched.select((~_IS_NUMBERED & group.is_null()).any()).item():
            warn(
                "These traces do not name their process groups, so collectives are matched by "
                "type and order. That holds only if all ranks are in one group."
            )
    first_row = pl.col("row").min().over(*_KEY, "turns", "turn")
    return (
        matched.with_row_index("row")
        .with_columns(collective=first_row.rank("dense").cast(pl.Int64) - 1)
        .drop("row", "label", "counted_in", "turn", "turns")
    )
