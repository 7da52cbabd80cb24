"""What a job's advisors know, and what they return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from npulens.advice.advisors.communication_remedies import purpose
from npulens.advice.workload import Workload
from npulens.model.notes import format_duration
from npulens.ranks.replay.graph import JobChange
from npulens.ranks.replay.steps import JobReplay
from npulens.ranks.summary import Summaries

# A finding about less of the step than this is beside the point.
_NOTABLE_SHARE = 0.02


@dataclass(frozen=True)
class JobFinding:
    advisor: str
    title: str
    advice: str
    area: str
    # The time involved on a typical one of `ranks`, in all steps.
    time_ns: float
    ranks: Sequence[int]
    count: int
    time_kind: str = "idle"
    code: str | None = None
    source: str | None = None
    # The one rank that it is about, if any, and the collective that shows it best.
    rank: int | None = None
    collective: int | None = None
    # What following the advice does: a change to replay, or a saving that needs no replay.
    change: JobChange | None = None
    saving_ns: int | None = None
    assumption: str | None = None
    # A sentence for the verdict.
    headline: str | None = None
    # By how much it holds up the job, where its remedy may win back less than that.
    excess_ns: float = 0


@dataclass(frozen=True)
class Facts:
    summaries: Summaries
    replay: JobReplay
    stand_ins: Mapping[int, int]
    missing: Sequence[int]
    timed: pl.DataFrame
    arrivals: pl.DataFrame
    lateness: pl.DataFrame
    stages: pl.DataFrame
    links: pl.DataFrame

    @cached_property
    def workload(self) -> Workload:
        """That of a rank whose capture shows the most."""
        workloads = (summary.workload for summary in self.summaries.values())
        return max(workloads, key=lambda each: (each.is_training, each.framework is not None))

    @cached_property
    def calls(self) -> pl.DataFrame:
        """The steps' rows of `timed_calls`, with their `call` in the graph and their `path_ns`.

        A `purpose` that a rank could not tell by itself comes from the job's groups.
        """
        known, name = pl.col("purpose"), pl.col("group")
        capture = next(iter(self.summaries.values())).capture
        of_graph = self.replay.graph.calls.select("rank", "slice", "call", "rest_ns", "moving_ns")
        on_path = self.replay.legs.group_by("call").agg(
            path_ns=(pl.col("end_ns") - pl.col("start_ns")).filter(kind="transfer").sum()
        )
        return (
            self.timed.join(self.replay.steps, on="step", how="semi", nulls_equal=True)
            .join(of_graph, on=["rank", "slice"])
            .join(on_path, on="call", how="left")
            .with_columns(
                pl.col("path_ns").fill_null(0),
                pl.col("op_type").fill_null("collective"),
                kind=pl.col("op_type").str.to_lowercase().str.replace_all("_", "").fill_null(""),
                role=pl.when(~name.str.contains(r"^(?:group )?\d+$")).then(name),
            )
            .with_columns(
                purpose=pl.when(known != "other")
                .then(known)
                .otherwise(purpose(capture.parallel_sizes, self.workload))
            )
            .sort("call")
        )

    def is_notable(self, ns: float) -> bool:
        """For a time in all steps together."""
        return ns > _NOTABLE_SHARE * self.replay.total_ns

    def per_step(self, ns: float) -> str:
        return format_duration(ns / self.replay.steps.height)

    @property
    def the_step(self) -> str:
        """Such as "the 810 ms step"."""
        steps = self.replay.steps
        noun = "capture" if steps["step"].has_nulls() else "mean " * (steps.height > 1) + "step"
        return f"the {self.per_step(self.replay.total_ns)} {noun}"


def ranks_in(rows: pl.DataFrame) -> list[int]:
    return rows["rank"].unique().sort().to_list()


def costliest(rows: pl.DataFrame, by: str | pl.Expr) -> int | None:
    """The `collective` of the row that has the most."""
    return next(iter(rows.drop_nulls("collective").top_k(1, by=by)["collective"]), None)
