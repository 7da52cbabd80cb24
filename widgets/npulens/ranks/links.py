"""The traffic between pairs of ranks."""

import polars as pl

from npulens.model.tables import conform
from npulens.ranks.groups import memberships

LINKS = pl.Schema(
    {"source": pl.Int64(), "target": pl.Int64(), "transport": pl.String(), "group": pl.String()}
    | dict.fromkeys(("group_id", "bytes", "transit_ns"), pl.Int64())
    | {"gb_per_s": pl.Float64()}
)
_LINK = ("source", "target", "transport", "group_id")


def find_links(
    traffic: pl.DataFrame, sends: pl.DataFrame, groups: pl.DataFrame, *, has_all_ranks: bool
) -> pl.DataFrame:
    """From the ranks' `traffic`, or else from matched `sends` with `bytes` and `transfer_ns`."""
    rows = _of_matrices(traffic, groups, has_all_ranks) if traffic.height else _of_sends(sends)
    transit_ns = pl.col("transit_ns")
    return (
        conform(rows, LINKS)
        .group_by(_LINK)
        .agg(pl.sum("bytes"), pl.when(transit_ns.sum() > 0).then(transit_ns.sum()))
        .join(groups.select("group_id", group="name"), on="group_id", how="left")
        .with_columns(gb_per_s=pl.col("bytes") / transit_ns)
        .select(*LINKS)
        .sort(*_LINK, nulls_last=True)
    )


def _of_matrices(traffic: pl.DataFrame, groups: pl.DataFrame, has_all_ranks: bool) -> pl.DataFrame:
    rows = traffic.join(memberships(groups), on=["group", "rank"], how="left")
    within = rows.filter(~pl.col("is_global"))
    # A copy inside a device gives away its rank's place in the group.
    places = within.filter(transport="LOCAL").select("group_id", place="source_rank", known="rank")
    if has_all_ranks:
        listed = memberships(groups).select(
            "group_id", place=pl.int_range(pl.len()).over("group_id"), known="rank"
        )
        places = pl.concat([places, listed])
    is_place_rank = (pl.col("place") == pl.col("known")).all()
    worlds = places.group_by("group_id").agg(is_world=is_place_rank)
    places = places.unique(["group_id", "place"], keep="first")
    rows = rows.join(worlds, on="group_id", how="left").filter(pl.col("transport") != "LOCAL")
    for end in ("source", "target"):
        own = pl.when(pl.col("is_global") | pl.col("is_world").fill_null(True)).then(f"{end}_rank")
        rows = (
            rows.join(
                places,
                left_on=["group_id", f"{end}_rank"],
                right_on=["group_id", "place"],
                how="left",
            )
            .with_columns(pl.coalesce(own, "known").alias(end))
            .drop("known")
        )
    # Both ends may list a link. The sender's word counts.
    is_own = pl.col("source").eq_missing(pl.col("rank"))
    return rows.filter(is_own | ~is_own.any().over(_LINK)).drop("group")


def _of_sends(sends: pl.DataFrame) -> pl.DataFrame:
    return (
        sends.filter(direction="send")
        .drop_nulls("bytes")
        .select("group_id", "bytes", source="rank", target="peer", transit_ns="transfer_ns")
    )
