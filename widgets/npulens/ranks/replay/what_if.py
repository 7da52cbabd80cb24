"""Replays a job with some of its slices scaled. Workers select them, and send back graphs."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from npulens.model.notes import Warn
from npulens.model.profile import Profile
from npulens.ranks.replay.graph import JobChange
from npulens.ranks.replay.stand_ins import following, moved_starts
from npulens.ranks.replay.steps import JobReplay
from npulens.ranks.rereading import Rereading
from npulens.ranks.summary import with_ranks
from npulens.ranks.wording import named_ranks
from npulens.replay.change import Change
from npulens.replay.questions import NOTHING_MODELLED, selected
from npulens.replay.reduction import ReducedGraph
from npulens.replay.steps import replay_of
from npulens.replay.windows import kept_gains


class _Scaled(NamedTuple):
    graph: ReducedGraph
    # The `change` in that graph for the rank itself, and for each rank that it stands in for.
    change_of: dict[int, int]
    has_selected: bool
    is_modelled: bool


def job_what_if(
    rereading: Rereading,
    timed: pl.DataFrame,
    shifts: pl.DataFrame,
    stand_ins: Mapping[int, int],
    scaling: tuple[pl.Expr, float],
    warn: Warn,
) -> pl.DataFrame:
    """Columns: step, measured_ns, predicted_ns. `scaling` is a selection and its factor."""
    where, scale = scaling
    followers = defaultdict(list)
    for rank, stand_in in stand_ins.items():
        followers[stand_in].append(rank)
    results = rereading.run(
        {
            rank: partial(_scaled, where=where, scale=scale, ranks=[rank, *followers[rank]])
            for rank in rereading.summaries
        }
    )
    replay = JobReplay({rank: each.graph for rank, each in results.items()}, timed, shifts)
    calls = replay.graph.calls

    def own(frame: str) -> pl.DataFrame:
        frames = {rank: getattr(each.graph.changes, frame) for rank, each in results.items()}
        return with_ranks(frames).filter(change=0)

    transfers = calls.join(own("calls").rename({"call": "turn"}), on=["rank", "turn"]).select(
        "call", added_ns=(pl.col("factor") - 1) * pl.col("moving_ns")
    )
    arrivals, assumed = [], []
    for rank, stand_in in stand_ins.items():
        graph, change_of, *_ = results[stand_in]
        if (edges := graph.changes.edges.filter(change=change_of[rank])).height:
            arrivals.append(following(calls.filter(rank=rank), moved_starts(graph, edges)))
            assumed.append(rank)
    change = JobChange(own("edges"), pl.concat(arrivals) if arrivals else None, transfers)

    if assumed:
        warn(
            f"No kernels were recorded on {named_ranks(sorted(assumed))}. The prediction takes "
            "those of another rank of the same stage in their place."
        )
    lacking = [r for r, each in rereading.summaries.items() if each.capture.has_only_collectives]
    if fixed := [rank for rank in lacking if rank not in stand_ins]:
        warn(f"No kernels were recorded on {named_ranks(fixed)}, so that work stays as measured.")
    outcomes = results.values()
    if any(each.has_selected for each in outcomes) and not any(e.is_modelled for e in outcomes):
        warn(NOTHING_MODELLED)

    measured, predicted = replay.measured_ns, replay.predicted_ns(change)
    predicted = kept_gains(measured, predicted) if scale <= 1 else np.maximum(measured, predicted)
    return replay.steps.select(
        "step", measured_ns=measured, predicted_ns=predicted.astype(np.int64)
    )


def _scaled(profile: Profile, where: pl.Expr, scale: float, ranks: list[int]) -> _Scaled:
    replay = replay_of(profile)
    chosen = [
        selected(profile.slices.with_columns(rank=pl.lit(rank, pl.Int64)), where) for rank in ranks
    ]
    # Most ranks select the same slices.
    keys = [slices.to_numpy().tobytes() for slices in chosen]
    distinct = dict(zip(keys, chosen, strict=True))
    graph = replay.reduced([Change.scale(slices, scale) for slices in distinct.values()])
    change_of = {rank: list(distinct).index(key) for rank, key in zip(ranks, keys, strict=True)}
    return _Scaled(graph, change_of, len(chosen[0]) > 0, replay.models(chosen[0]))
