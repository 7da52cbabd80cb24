"""How a job is laid out: its groups and pipelines, and which calls of its ranks belong together."""

from dataclasses import dataclass

import polars as pl

from npulens.model.notes import Warn
from npulens.ranks.groups import (
    find_groups,
    memberships,
    named,
    with_likely_groups,
    with_sets,
)
from npulens.ranks.matching import match_collectives, match_sends, numbered
from npulens.ranks.peers import with_peers
from npulens.ranks.pipelines import find_pipelines
from npulens.ranks.summary import Summaries, gathered
from npulens.ranks.wording import in_ranges, listed

_LARGEST_WORLD = 2**20


@dataclass(frozen=True)
class Structure:
    # Also has the `group` key that the files use.
    groups: pl.DataFrame
    # rank, stage and pipeline, for each rank that was read.
    places: pl.DataFrame
    # Every call, in order of rank and time. One that is matched has its `collective`, and
    # `is_whole` if no member of that is missing.
    calls: pl.DataFrame
    world_size: int | None
    missing: list[int]

    @property
    def members(self) -> pl.DataFrame:
        return self.calls.drop_nulls("collective")


def structure_of(summaries: Summaries, warn: Warn) -> Structure:
    origins = pl.DataFrame(
        {"rank": list(summaries), "origin_ns": [each.origin_ns for each in summaries.values()]}
    )
    groups, calls = find_groups(gathered(summaries, "calls"), gathered(summaries, "groups"))
    world_size, missing = _world(summaries, groups, warn)
    pipelines, is_inferred = find_pipelines(calls, groups, origins)
    places = _places(pipelines, origins)
    if is_inferred:
        groups = _with_pipelines(groups, pipelines)
    if calls["group_id"].has_nulls() and pipelines:
        stages = places.group_by("stage", maintain_order=True).agg("rank")["rank"].to_list()
        groups = with_sets(groups, [*stages, list(summaries)], None)
    calls = with_likely_groups(calls, groups, origins).with_row_index("call")
    calls = _with_sends_placed(calls, groups, pipelines, origins)
    is_used = pl.col("group_id").is_in(calls["group_id"].unique().implode())
    groups = named(groups, calls, gathered(summaries, "steps"))
    groups = groups.filter(is_used | pl.col("group").is_not_null())
    _warn_of_inference(groups, len(summaries), pipelines if is_inferred else [], warn)

    keyed = calls.with_columns(group="group_id")
    collectives = match_collectives(keyed, origins, warn).select("call", "collective")
    sends = match_sends(keyed, warn).select("call", collective=-1 - pl.col("collective"))
    matched = numbered(pl.concat([collectives, sends]).sort("call"), ["collective"])
    sizes = groups.select(
        "group_id",
        group="name",
        size=pl.when(~pl.col("is_inferred") | (not missing)).then(pl.col("ranks").list.len()),
    )
    has_all = (pl.len().over("collective") >= pl.col("size")) | (not missing)
    calls = (
        calls.drop("group")
        .join(matched, on="call", how="left", maintain_order="left")
        .join(sizes, on="group_id", how="left", maintain_order="left")
        .join(places.select("rank", "stage"), on="rank", how="left", maintain_order="left")
        .with_columns(is_whole=(has_all | pl.col("direction").is_not_null()).fill_null(False))
        .drop("call", "size")
    )
    return Structure(groups, places, calls, world_size, missing)


def _world(summaries: Summaries, groups: pl.DataFrame, warn: Warn) -> tuple[int | None, list[int]]:
    """The stated size, and the ranks that were not read."""
    sizes = (each.capture.parallel_sizes.get("world_size", 0) for each in summaries.values())
    stated = max(sizes)
    traffic = gathered(summaries, "traffic")
    mentioned = pl.concat(
        [
            memberships(groups.filter(~pl.col("is_inferred")))["rank"],
            traffic["source_rank"],
            traffic["target_rank"],
        ]
    )
    seen = max([-1, *mentioned.drop_nulls().top_k(1)]) + 1
    size = max(stated, seen, max(summaries) + 1)
    if size > _LARGEST_WORLD:
        warn(f"A world size of {size:,} cannot be right, so no rank counts as missing.")
        return None, []
    first = 0 if stated or seen else min(summaries)
    if missing := [rank for rank in range(first, size) if rank not in summaries]:
        warn(
            f"Missing ranks: {in_ranges(missing)}. The world size is "
            f"{'' if size == stated else 'at least '}{size:,}. If one of them was late, it cannot "
            "be named, and waiting for it is not counted as transfer."
        )
    return size if size == stated else None, missing


def _places(pipelines: list[list[int]], origins: pl.DataFrame) -> pl.DataFrame:
    """Without any pipeline, all ranks are one stage."""
    rows = [
        (rank, stage, number)
        for number, ranks in enumerate(pipelines)
        for stage, rank in enumerate(ranks)
    ]
    known = pl.DataFrame(rows, dict.fromkeys(("rank", "stage", "pipeline"), pl.Int64), orient="row")
    places = origins.select("rank").join(known, on="rank", how="left", maintain_order="left")
    return places if pipelines else places.with_columns(pl.col("stage").fill_null(0))


def _with_pipelines(groups: pl.DataFrame, pipelines: list[list[int]]) -> pl.DataFrame:
    """Each is a group named `pp`: the first unnamed one of just its ranks, or else a new one."""
    unnamed = groups.filter(pl.col("name").is_null()).select("ranks", "group_id").rows()
    ids = {frozenset(ranks): group_id for ranks, group_id in reversed(unnamed)}
    is_pipeline = pl.col("group_id").is_in([ids.get(frozenset(each), -1) for each in pipelines])
    groups = groups.with_columns(
        name=pl.when(is_pipeline).then(pl.lit("pp")).otherwise("name"),
        is_inferred=pl.col("is_inferred") | is_pipeline,
    )
    return with_sets(groups, pipelines, "pp")


def _with_sends_placed(
    calls: pl.DataFrame, groups: pl.DataFrame, pipelines: list[list[int]], origins: pl.DataFrame
) -> pl.DataFrame:
    """With the `peer` of each send and receive, and its pipeline's group if it has no closer."""
    ids = {
        frozenset(ranks): group_id
        for ranks, group_id in groups.sort(pl.col("name").eq_missing("pp"))[
            "ranks", "group_id"
        ].rows()
    }
    of_ranks = pl.DataFrame(
        [(rank, ids.get(frozenset(ranks)), len(ranks)) for ranks in pipelines for rank in ranks],
        dict.fromkeys(("rank", "pipeline_id", "stages"), pl.Int64),
        orient="row",
    )
    ranks = pl.col("ranks")
    of_groups = groups.select("group_id", size=ranks.list.len(), sum=ranks.list.sum())
    size = pl.col("size")
    is_wider = (size.is_null() | (size > pl.col("stages"))) & pl.col("pipeline_id").is_not_null()
    sends = (
        calls.drop_nulls("direction")
        .join(of_ranks, on="rank", how="left", maintain_order="left")
        .join(of_groups, on="group_id", how="left", maintain_order="left")
        .with_columns(
            pl.col("peer").fill_null(pl.when(size == 2).then(pl.col("sum") - pl.col("rank"))),
            group_id=pl.when(is_wider).then("pipeline_id").otherwise("group_id"),
        )
        .select(calls.columns)
    )
    placed = with_peers(sends, pipelines, origins)
    return pl.concat([calls.filter(pl.col("direction").is_null()), placed]).sort("call")


def _warn_of_inference(
    groups: pl.DataFrame, count: int, pipelines: list[list[int]], warn: Warn
) -> None:
    inferred = groups.filter("is_inferred")["name"]
    # That all ranks form a group is no news.
    if groups.filter("is_inferred", pl.col("ranks").list.len() < count).height:
        warn(
            "The captures do not fully describe their process groups, so these are inferred from "
            f"their calls: {listed(inferred.unique(maintain_order=True))}."
        )
    if pipelines:
        warn("Pipeline stages are inferred from sends and receives, as no metadata names them.")
