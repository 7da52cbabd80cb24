"""Answers the browser's questions about a job."""

from typing import Annotated

import polars as pl

from npulens.advice.rules.rulebook import Rules, portable
from npulens.ranks.clocks import AlignOn
from npulens.ranks.job import MOST_STACKED, Ranks
from npulens.ranks.lateness import SHARE_OF_LATEST, who_is_late
from npulens.views.core.embedded import EmbeddedProfile
from npulens.views.core.questions import Answers, Arguments, Questions, Requests, TypeScript
from npulens.views.core.session import Summary

HEAT_PARTS = {
    "computing_ns": "Compute",
    "exposed_communication_ns": "Exposed communication",
    "free_ns": "Free",
}
_SELECTION = pl.Schema(
    dict.fromkeys(("rank", "id", "track", "depth", "parent"), pl.Int64())
    | dict.fromkeys(("name", "category"), pl.String())
    | dict.fromkeys(("start_ns", "dur_ns", "self_ns"), pl.Int64())
)
_MOST_LISTED = 300
# Below this share of a step, a difference between ranks is never drawn at full strength.
_FAINT_SHARE = 0.1


def heat_cells(ranks: Ranks) -> tuple[pl.DataFrame, float]:
    """A row per rank and step, and the excess in nanoseconds that gets the strongest colour.

    Each part has an `_excess` column: its time above that of the step's least rank.
    """
    cells = (
        ranks._gathered("breakdown")
        .group_by("rank", "step")
        .agg(pl.col("dur_ns", *HEAT_PARTS).sum())
        .sort("step", "rank")
    )
    parts = pl.col(*HEAT_PARTS)
    cells = cells.with_columns((parts - parts.min().over("step")).name.suffix("_excess"))
    largest = pl.max_horizontal(
        pl.col("^.*_excess$").max(), pl.col("dur_ns").median() * _FAINT_SHARE, 1
    )
    return cells, cells.select(largest).item()


def longest_waits(ranks: Ranks) -> pl.DataFrame:
    """Each is named by its type too where one kernel, such as NCCL's SendRecv, runs many types."""
    name, op_type = pl.col("name"), pl.col("op_type")
    says_type = name.str.to_lowercase().str.contains(op_type.str.to_lowercase(), literal=True)
    return (
        ranks.collectives.sort(-pl.col("waiting_ns"), "collective")
        .head(_MOST_LISTED)
        .with_columns(name=pl.when(~says_type).then(op_type + " · " + name).otherwise(name))
    )


CLUSTER_QUESTIONS = Questions()


class ClusterSource:
    def __init__(self, ranks: Ranks, rules: Rules) -> None:
        self._ranks = ranks
        self._rules = portable(rules)
        self._stack: EmbeddedProfile | None = None
        self._stacked: tuple[list[int], AlignOn] | None = None
        # The one on show, which a saved page holds even if it is not listed.
        self.collective: int | None = None

    def aligned(self, on: AlignOn) -> Ranks:
        if on != self._ranks.align_on:
            self._ranks = self._ranks.aligned(on)
        return self._ranks

    def summary(self) -> dict[str, object]:
        ranks = self._ranks
        cells, strongest_ns = heat_cells(ranks)
        return {
            "name": ranks.name,
            "ranks": list(ranks),
            "is_synthetic": ranks.is_synthetic,
            "warnings": ranks.warnings,
            "cells": cells,
            "strongest_ns": strongest_ns,
            "most_stacked": MOST_STACKED,
            "waits": self.waits(ranks.align_on),
        }

    def _saved_alignment(self) -> list[Arguments]:
        return [{"align_on": self._ranks.align_on}]

    def _saved_collectives(self) -> list[Arguments]:
        listed = longest_waits(self._ranks)["collective"]
        saved = pl.Series([*listed, self.collective]).drop_nulls().unique().sort()
        return [{"align_on": self._ranks.align_on, "collective": each} for each in saved]

    def _saved_stack(self) -> list[Arguments]:
        if not (self._stack and self._stacked):
            return []
        return [{"align_on": self._ranks.align_on, "ranks": self._stacked[0]}]

    @CLUSTER_QUESTIONS.declare(recorded=_saved_alignment)
    def waits(
        self, align_on: AlignOn
    ) -> Annotated[dict[str, object], TypeScript("cluster/model", "Waits")]:
        ranks = self.aligned(align_on)
        listed = longest_waits(ranks)
        return {
            "align_on": align_on,
            "alignment": ranks.alignment,
            "verdict": who_is_late(ranks.lateness),
            "lateness": ranks.lateness.to_dicts(),
            "collective_count": ranks.collectives.height,
            "collectives": listed.to_dicts(),
        }

    @CLUSTER_QUESTIONS.declare(recorded=_saved_collectives)
    def arrivals(
        self, collective: int, align_on: AlignOn
    ) -> Annotated[pl.DataFrame, TypeScript("cluster/model", "Arrivals")]:
        members = self.aligned(align_on).arrivals.filter(collective=collective)
        late = pl.col("late_ns")
        doing = pl.when(late >= SHARE_OF_LATEST * late.max()).then("doing")
        return members.reverse().select("rank", "start_ns", "waiting_ns", "transfer_ns", doing)

    @CLUSTER_QUESTIONS.declare(recorded=_saved_stack)
    def stack(self, ranks: list[int], align_on: AlignOn) -> Summary | None:
        """The summary of the stacked ranks, which are read now unless they already were."""
        stack = self.read_stack(ranks, align_on)
        return stack.session.summary() if stack else None

    def read_stack(self, ranks: list[int], align_on: AlignOn) -> EmbeddedProfile | None:
        if self._stacked != (ranks, align_on):
            # Let go of the last ones first.
            self._stack = self._stacked = None
            if ranks:
                profile = self.aligned(align_on).stack(ranks)
                self._stack = EmbeddedProfile("timeline", profile, self._rules)
            self._stacked = (list(ranks), align_on)
        return self._stack

    def select(self, selected: object) -> pl.DataFrame:
        if not self._stack:
            return _SELECTION.to_frame()
        rank = pl.lit(self._stack.profile.tracks["rank"]).gather(pl.col("track"))
        return self._stack.select(selected).select(rank, pl.all())

    def answers(self) -> Answers:
        return CLUSTER_QUESTIONS.answers(self) | (self._stack.answers() if self._stack else {})

    def recorded(self) -> Requests:
        return [*CLUSTER_QUESTIONS.recorded(self), *(self._stack.recorded() if self._stack else ())]
