"""Answers the browser's questions about a job."""

from typing import Annotated

import polars as pl

from npulens.advice.rules.rulebook import Rules, portable
from npulens.ranks.clocks import AlignOn
from npulens.ranks.job import MOST_STACKED, Ranks
from npulens.ranks.lateness import SHARE_OF_LATEST, who_is_late
from npulens.ranks.links import with_usual_speeds
from npulens.views.cluster.diagnosis import diagnosis_of, listed_findings
from npulens.views.cluster.heat import heat_cells
from npulens.views.cluster.pipeline import charts_of, spans_of
from npulens.views.core.embedded import EmbeddedProfile
from npulens.views.core.questions import Answers, Arguments, Questions, Requests, TypeScript
from npulens.views.core.session import Summary

_SELECTION = pl.Schema(
    dict.fromkeys(("rank", "id", "track", "depth", "parent"), pl.Int64())
    | dict.fromkeys(("name", "category"), pl.String())
    | dict.fromkeys(("start_ns", "dur_ns", "self_ns"), pl.Int64())
)
# In all, for each name of a group, and for each group, so that no filter finds an empty list.
_MOST_LISTED, _MOST_BY_NAME, _MOST_BY_GROUP = 300, 50, 2
_MOST_LINKS = 100_000


def longest_waits(ranks: Ranks) -> pl.DataFrame:
    """Each is named by its type too where one kernel, such as NCCL's SendRecv, runs many types."""
    name, op_type = pl.col("name"), pl.col("op_type")
    says_type = name.str.to_lowercase().str.contains(op_type.str.to_lowercase(), literal=True)
    place = pl.int_range(pl.len())
    return (
        ranks.collectives.sort(-pl.col("waiting_ns"), "collective")
        .filter(
            (place < _MOST_LISTED)
            | (place.over("group") < _MOST_BY_NAME)
            | (place.over("group_id") < _MOST_BY_GROUP)
            | pl.col("collective").is_in(listed_findings(ranks)["collective"].implode())
        )
        .with_columns(name=pl.when(~says_type).then(op_type + " · " + name).otherwise(name))
    )


def urgent_first(warnings: list[str]) -> list[str]:
    """Missing ranks change what every figure means."""
    return sorted(warnings, key=lambda text: not text.startswith("Missing ranks"))


CLUSTER_QUESTIONS = Questions()


class ClusterSource:
    def __init__(self, ranks: Ranks, rules: Rules) -> None:
        self._rules = portable(rules)
        self._ranks = ranks._with_rules(rules)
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
        counts = ranks.collectives.group_by("group_id").len("collectives")
        is_used = pl.col("group_id").is_in(ranks.links["group_id"].implode())
        groups = (
            ranks.groups.join(counts, on="group_id", how="left", maintain_order="left")
            .filter(is_used | pl.col("collectives").is_not_null())
            .with_columns(pl.col("collectives").fill_null(0))
        )
        return {
            "name": ranks.name,
            "ranks": list(ranks),
            "world_size": ranks.world_size,
            "slice_counts": ranks.captures["slices"].to_list(),
            "without_kernels": [
                rank for rank, each in ranks._summaries.items() if each.capture.has_only_collectives
            ],
            "is_synthetic": ranks.is_synthetic,
            "warnings": urgent_first(ranks.warnings),
            "groups": groups.to_dicts(),
            "link_count": ranks.links.height,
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

    def _saved_charts(self) -> list[Arguments]:
        saved = (chart for chart in charts_of(self._ranks) if chart["is_saved"])
        return [{"align_on": self._ranks.align_on, "ranks": chart["ranks"]} for chart in saved]

    def _saved_stack(self) -> list[Arguments]:
        if not (self._stack and self._stacked):
            return []
        return [{"align_on": self._ranks.align_on, "ranks": self._stacked[0]}]

    @CLUSTER_QUESTIONS.declare(recorded=_saved_alignment)
    def waits(
        self, align_on: AlignOn
    ) -> Annotated[dict[str, object], TypeScript("cluster/data", "Waits")]:
        """All that depends on the clocks."""
        ranks = self.aligned(align_on)
        return {
            "align_on": align_on,
            "alignment": ranks.alignment,
            "diagnosis": diagnosis_of(ranks),
            "who_is_late": who_is_late(ranks.lateness),
            "lateness": ranks.lateness.select("rank", "late_ns", "doing", "stands_out").to_dicts(),
            "charts": charts_of(ranks),
            "collective_count": ranks.collectives.height,
            "collectives": longest_waits(ranks).to_dicts(),
        }

    @CLUSTER_QUESTIONS.declare(recorded=_saved_collectives)
    def arrivals(
        self, collective: int, align_on: AlignOn
    ) -> Annotated[pl.DataFrame, TypeScript("cluster/data", "Arrivals")]:
        members = self.aligned(align_on).arrivals.filter(collective=collective)
        late = pl.col("late_ns")
        doing = pl.when(late >= SHARE_OF_LATEST * late.max()).then("doing")
        return members.reverse().select(
            "rank", "slice", "start_ns", "dur_ns", "waiting_ns", "transfer_ns", doing
        )

    @CLUSTER_QUESTIONS.declare(recorded=_saved_charts)
    def schedule(
        self, ranks: list[int], align_on: AlignOn
    ) -> Annotated[pl.DataFrame, TypeScript("cluster/data", "Schedule")]:
        return spans_of(self.aligned(align_on), ranks)

    @CLUSTER_QUESTIONS.declare(recorded=True)
    def links(self) -> Annotated[pl.DataFrame, TypeScript("cluster/data", "Links")]:
        """The slow ones first, and then those that carry most."""
        return (
            with_usual_speeds(self._ranks.links, self._ranks.stages)
            .sort(
                pl.when("is_slow").then(pl.col("gb_per_s") / pl.col("usual_gb_per_s")),
                -pl.col("bytes"),
                "source",
                "target",
                nulls_last=True,
            )
            .head(_MOST_LINKS)
        )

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
