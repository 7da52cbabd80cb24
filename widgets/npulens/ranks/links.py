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
# A link is slow below this share of its kind's bandwidth.
_SLOW_SHARE = 0.6
# With fewer bytes, latency decides the bandwidth.
_FEWEST_BYTES = 1_000_000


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


def with_usual_speeds(links: pl.DataFrame, stages: pl.DataFrame) -> pl.DataFrame:
    """With the `usual_gb_per_s` of each link's kind, if it has peers, and whether it `is_slow`.

    A kind is a transport, a group's name, and a load within about a factor of four. Where the
    transport is unknown, links between other stages may be of other hardware.
    """
    speed, size = pl.col("gb_per_s"), pl.col("bytes")

    def stage_of(end: str) -> pl.Expr:
        stage = pl.col(end).replace_strict(stages["rank"], stages["stage"], default=None)
        return pl.when(pl.col("transport").is_null()).then(stage)

    ends = stage_of("source"), stage_of("target")
    kind = ("transport", "group", "low", "high")
    is_loaded = (size >= _FEWEST_BYTES) & (4 * size >= size.median().over(kind))
    usual = pl.when(pl.col("is_loaded")).then(speed).quantile(0.5, "higher").over(kind)
    return (
        links.with_columns(low=pl.min_horizontal(ends), high=pl.max_horizontal(ends))
        .with_columns(is_loaded=is_loaded & pl.all_horizontal(pl.col("source", "target") >= 0))
        .with_columns(usual_gb_per_s=pl.when("is_loaded").then(usual))
        .with_columns(is_slow=(speed < _SLOW_SHARE * pl.col("usual_gb_per_s")).fill_null(False))
        .drop("low", "high", "is_loaded")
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
