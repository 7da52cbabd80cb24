"""The job's process groups: those that the ranks declare, and those that their calls imply."""

import polars as pl

from npulens.model.tables import conform
from npulens.ranks.call_kinds import HCCL_NAME, IS_ALL_TO_ALL, IS_NUMBERED, IS_POINT_TO_POINT

GROUPS = pl.Schema(
    {"group_id": pl.Int64(), "name": pl.String(), "ranks": pl.List(pl.Int64)}
    | {"is_inferred": pl.Boolean(), "group": pl.String()}
)
# Gradients are first reduced after the forward pass, which takes about this share of a step.
_FORWARD_SHARE = 0.3
_MOSTLY = 0.8
# The clocks of hosts may differ by this much, and a woken thread may be this late.
_DOUBT_NS = 1_000_000
# PyTorch counts its groups. A longer number is a hash.
_HASH = r"^\d{7,}$"


def find_groups(calls: pl.DataFrame, declared: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The groups, each with its `group` key, and the calls with their `group_id`."""
    key = pl.col("group")
    # One rank may lack the table that names its groups.
    only_key = pl.when(IS_NUMBERED & (key.min() == key.max())).then(key.min()).over("name")
    calls = calls.with_columns(
        group=pl.coalesce(key, only_key, pl.col("name").str.extract(HCCL_NAME, 2))
    )
    listed = declared.drop_nulls("ranks").unique(["group", "ranks"], maintain_order=True)
    groups = with_more(GROUPS.to_frame(), listed.with_columns(is_inferred=False))
    seen = (
        calls.select("group", "rank")
        .drop_nulls()
        .unique(maintain_order=True)
        .join(memberships(groups), on=["group", "rank"], how="anti", maintain_order="left")
        .join(declared, on=["group", "rank"], how="left", maintain_order="left")
        .group_by("group", maintain_order=True)
        .agg(pl.col("name").min(), ranks=pl.col("rank").sort(), is_inferred=True)
    )
    groups = with_more(groups, seen)
    return groups, calls.join(
        memberships(groups), on=["group", "rank"], how="left", maintain_order="left"
    )


def with_more(groups: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    every = pl.concat([groups, conform(more, GROUPS).select(*GROUPS)])
    return every.with_columns(group_id=pl.int_range(pl.len()))


def with_sets(groups: pl.DataFrame, sets: list[list[int]], name: str | None) -> pl.DataFrame:
    """With an inferred group for each of these sets of ranks that is no group yet."""
    known = set(map(frozenset, groups["ranks"].to_list()))
    new = [ranks for ranks in sets if len(ranks) > 1 and frozenset(ranks) not in known]
    more = pl.DataFrame({"ranks": pl.Series(new, dtype=GROUPS["ranks"])})
    return with_more(groups, more.with_columns(name=pl.lit(name), is_inferred=True))


def memberships(groups: pl.DataFrame) -> pl.DataFrame:
    rows = groups.select("group_id", "group", rank="ranks")
    return rows.explode("rank", empty_as_null=False)


def with_likely_groups(
    calls: pl.DataFrame, groups: pl.DataFrame, origins: pl.DataFrame
) -> pl.DataFrame:
    """Gloo's calls name no group. Each takes the largest whose members all run it at once."""
    unplaced = calls.with_row_index("row").filter(pl.col("group_id").is_null(), ~IS_POINT_TO_POINT)
    if unplaced.is_empty() or groups.is_empty():
        return calls
    options = (
        memberships(groups.unique("ranks", keep="first"))
        .join(origins, on="rank")
        .select("rank", "group_id", "origin_ns", size=pl.len().over("group_id"))
        .filter(pl.col("size") > 1)
    )
    start, size = pl.col("origin_ns") + pl.col("start_ns"), pl.col("size")
    end, alike = start + pl.col("dur_ns"), ("op_type", "name", "turn", "turns")
    own, instance = ("rank", "op_type", "name", "step"), ("group_id", "step", *alike)
    runs_together = (pl.len() == size) & (start.max() < end.min() + _DOUBT_NS)
    chosen = (
        unplaced.select("row", *own, "start_ns", "dur_ns")
        .with_columns(turn=pl.int_range(pl.len()).over(own), turns=pl.len().over(own))
        .join(options, on="rank")
        .with_columns(
            fits=runs_together.over(instance), spread_ns=(end.max() - end.min()).over(instance)
        )
        .with_columns(pl.col("fits", "spread_ns").mean().over("group_id", *alike))
        # A rank's only group needs no evidence.
        .filter((pl.col("fits") >= _MOSTLY) | (pl.len().over("row") == 1))
        .sort(-size.cast(pl.Int64), "spread_ns", "group_id")
        .unique("row", keep="first")
    )
    return calls.with_columns(calls["group_id"].clone().scatter(chosen["row"], chosen["group_id"]))


def named(groups: pl.DataFrame, calls: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """Groups with no recorded name are named by what they do, or else by their key.

    `steps` has each `rank` and `step` with its `start_ns` and `dur_ns`.
    """
    share_of_step = (pl.col("start_ns") - pl.col("start_ns_right")) / pl.col("dur_ns_right")
    reduces = pl.col("op_type").str.contains("(?i)all_?reduce|reduce_?scatter").any()
    roles = (
        calls.select("group_id", "rank", "step", "name", "op_type", "start_ns", "dur_ns")
        .join(steps, on=["rank", "step"], how="left", nulls_equal=True)
        .group_by("group_id")
        .agg(
            role=pl.when(IS_ALL_TO_ALL.mean() > 0.5)
            .then(pl.lit("ep"))
            .when(reduces, share_of_step.min() > _FORWARD_SHARE)
            .then(pl.lit("dp"))
        )
    )
    key, ranks = pl.col("group"), pl.col("ranks")
    role = pl.when(ranks.list.len() > 1).then("role")
    short_key = pl.when(key.str.contains(_HASH)).then("group " + key.str.tail(3)).otherwise(key)
    word = pl.when(~key.str.contains(r"^(?:group_name_)?\d+$")).then(key)
    return (
        groups.join(roles, on="group_id", how="left", maintain_order="left")
        .with_columns(
            name=pl.coalesce("name", word, role, short_key, pl.lit("stage")),
            is_inferred=pl.col("is_inferred")
            | pl.coalesce("name", word).is_null() & role.is_not_null(),
        )
        .drop("role")
    )
