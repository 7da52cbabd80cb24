"""What a call's `name` and `op_type` say about how its members depend on each other."""

import polars as pl

# HCCL numbers each operation of a group, alike on every member: `hcom_allReduce__586_0_1`, or
# `hcom_allReduce_AicpuKernel_586_0_1`. The last digits of the stem stand for the group.
HCCL_NAME = r"(?<stem>hcom_\w+?_(?<group>\d+))(?:_-?\d+)+$"
IS_NUMBERED = pl.col("name").str.contains(HCCL_NAME)
_TYPE = pl.coalesce("op_type", "name")
IS_POINT_TO_POINT = _TYPE.str.contains(r"(?i)send|recv|receive")
# A member of one of these may leave before another has arrived.
IS_ROOTED = _TYPE.str.contains(r"(?i)^(?:broadcast|reduce|gather|scatter)$")
IS_ALL_TO_ALL = _TYPE.str.contains(r"(?i)all_?(?:to|2)_?all")


def direction() -> pl.Expr:
    """`send`, `recv`, or `both` for a batch that may hold either. Null for a collective."""
    sends, receives = _TYPE.str.contains("(?i)send"), _TYPE.str.contains("(?i)recv|receive")
    cases = {"both": sends & receives, "send": sends, "recv": receives}
    return pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in cases.items())
