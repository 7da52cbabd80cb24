"""Finds the job's pipelines: lists of ranks, from the first stage to the last."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from npulens.ranks.call_kinds import IS_NUMBERED

_PIPELINE_NAME = r"(?i)^(?:mesh_)?pp$|pipeline"
# Context parallelism sends too, round a ring.
_RING_NAME = r"(?i)^(?:mesh_)?cp(?:_|$)|context|ring"
_DIRECTION = pl.col("direction")
# A waiting thread can wake this much late on a busy host.
_JITTER_NS = 5_000_000


def find_pipelines(
    calls: pl.DataFrame, groups: pl.DataFrame, origins: pl.DataFrame
) -> tuple[list[list[int]], bool]:
    """The pipelines, and whether they were inferred from sends and receives."""
    size = pl.col("ranks").list.len()
    is_named = pl.coalesce("name", "group").str.contains(_PIPELINE_NAME)
    if (declared := groups.filter(is_named, size > 1, ~pl.col("is_inferred"))).height:
        lists = declared["ranks"].unique(maintain_order=True).to_list()
        is_disjoint = sum(map(len, lists)) == len(set().union(*lists))
        return (lists if is_disjoint else _connected(lists)), False

    rings = groups.filter(pl.col("name").str.contains(_RING_NAME))
    sent = (
        calls.drop_nulls("direction")
        .join(rings, on="group_id", how="anti", maintain_order="left")
        .join(
            groups.select("group_id", size=size), on="group_id", how="left", maintain_order="left"
        )
        # Older NCCL runs an all-to-all as a kernel named SendRecv.
        .filter((_DIRECTION != "both") | IS_NUMBERED | (pl.col("size") < origins.height))
    )
    ranks = sent.group_by("rank", maintain_order=True).agg(leads=_DIRECTION.first() == "send")
    leaders = set(ranks.filter("leads")["rank"])
    pairs = sent.select("rank", "peer").drop_nulls().unique().rows()
    of_groups = groups.join(sent.filter(pl.col("peer").is_null()), on="group_id", how="semi")
    # A group with several leaders, such as the default one, carries several pipelines.
    sets = [each for each in of_groups["ranks"].to_list() if len(leaders.intersection(each)) < 2]
    found = _connected([*map(list, pairs), *sets])
    placed = set().union(*found)
    found += _by_first_sends(sent.filter(~pl.col("rank").is_in(placed)), groups, origins)
    is_directed = set(sent.filter(_DIRECTION != "both")["rank"])
    return [
        ranks[::-1] if ranks[-1] in leaders else ranks
        for ranks in found
        if len(ranks) > 1 and _is_chain(ranks, leaders, is_directed)
    ], True


def _is_chain(ranks: list[int], leaders: set[int], is_directed: set[int]) -> bool:
    """Only the first stage can send before it has received. In a ring, all ranks do alike."""
    count = len(leaders.intersection(ranks))
    return count == 1 or (count == 0 and not is_directed.issuperset(ranks))


def _connected(sets: list[list[int]]) -> list[list[int]]:
    component: dict[int, set[int]] = {}
    for ranks in sets:
        merged = set(ranks).union(*(component.get(rank, ()) for rank in ranks))
        component |= dict.fromkeys(merged, merged)
    return sorted({min(ranks): sorted(ranks) for ranks in component.values()}.values())


def _by_first_sends(
    sent: pl.DataFrame, groups: pl.DataFrame, origins: pl.DataFrame
) -> list[list[int]]:
    """Where nothing names a peer: a step's first receive ends with the send that it waits for."""
    end = pl.col("origin_ns") - pl.col("origin_ns").min() + pl.col("start_ns") + pl.col("dur_ns")
    firsts = (
        sent.filter(_DIRECTION != "both")
        .join(origins, on="rank", maintain_order="left")
        .with_columns(end_ns=end)
        .group_by("rank", "step", maintain_order=True)
        .agg(
            *(
                pl.col("end_ns").filter(direction=way).first().alias(way)
                for way in ("send", "recv")
            ),
            calls=pl.len(),
            leads=_DIRECTION.first() == "send",
        )
    )
    firsts = firsts.filter(pl.len().over("step") == firsts["rank"].n_unique())
    ranks = firsts.group_by("rank").agg(
        pl.col("send", "recv").sort_by("step"), pl.sum("calls"), pl.first("leads")
    )
    rows = {row["rank"]: row for row in ranks.sort("rank").iter_rows(named=True)}
    declared = [set(each) for each in groups["ranks"].to_list() if len(each) < origins.height]
    chains = [[rank] for rank, row in rows.items() if row["leads"]]
    free = [rank for rank, row in rows.items() if not row["leads"]]
    growing = chains
    while growing and free:
        received = np.array([rows[rank]["recv"] for rank in free], float)
        lag = np.array(
            [
                np.median(abs(received - np.array(rows[chain[-1]]["send"], float)), axis=1)
                for chain in growing
            ]
        )
        shares_group = np.array([np.isin(free, _peers(chain, declared)) for chain in growing])
        extended = {chain: free[rank] for chain, rank in _paired(lag, shares_group)}
        for chain, rank in extended.items():
            growing[chain].append(rank)
        free = [rank for rank in free if rank not in extended.values()]
        # A stage in the middle talks to both sides, so it makes more calls than the first.
        growing = [each for each in growing if rows[each[-1]]["calls"] > rows[each[0]]["calls"]]
    return chains


def _paired(lag: NDArray[np.float64], shares_group: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """A row for each chain and a column for each free rank, both in rank order."""
    closest: dict[int, int] = {}
    for option in np.lexsort((lag.ravel(), ~shares_group.ravel())).tolist():
        chain, rank = divmod(option, lag.shape[1])
        if chain not in closest and rank not in closest.values():
            closest[chain] = rank
            if len(closest) == min(lag.shape):
                break
    by_time = list(closest), list(closest.values())
    # Replicas run in step, so jitter alone can cross them. Usual layouts keep them in rank order.
    in_order = sorted(closest), sorted(closest.values())
    is_clear = (
        shares_group[by_time].sum() > shares_group[in_order].sum()
        or lag[in_order].mean() - lag[by_time].mean() > _JITTER_NS
    )
    return list(zip(*(by_time if is_clear else in_order), strict=True))


def _peers(chain: list[int], declared: list[set[int]]) -> list[int]:
    return [rank for ranks in declared if chain[-1] in ranks for rank in ranks]
