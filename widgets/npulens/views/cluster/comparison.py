"""The widget that compares two runs of a job."""

import os

import polars as pl
import traitlets

from npulens.advice.rules.rulebook import Rules
from npulens.comparison import jobs
from npulens.errors import InputError
from npulens.model.notes import SYNTHETIC, format_duration
from npulens.profile_like import ProfileLike
from npulens.ranks.job import Ranks, is_job, load_ranks
from npulens.views.core.base import View
from npulens.views.core.questions import Answers, Requests
from npulens.views.core.snapshot import Snapshot

_MOST_FINDINGS = 60


def is_a_job(run: object) -> bool:
    return isinstance(run, Ranks) or (isinstance(run, str | os.PathLike) and is_job(run))


class _JobChanges:
    def __init__(self, before: Ranks, after: Ranks) -> None:
        self.jobs = before, after
        self.is_synthetic = before.is_synthetic or after.is_synthetic
        self.breakdown = jobs.step_changes(before, after)
        self.stages = jobs.stage_changes(before, after)
        self.groups = jobs.group_changes(before, after)
        self.findings = jobs.finding_changes(before, after)
        self.verdict = jobs.change_in_words(self.breakdown)
        self.warnings = jobs.job_caveats(before, after)

    def tables(self) -> dict[str, pl.DataFrame]:
        """By heading, with a `label` for each row."""
        part = pl.col("part")
        has_stages = self.stages["stage"].n_unique() > 1
        of_step = pl.when(part == "step").then(pl.lit("Step")).otherwise("On the path: " + part)
        of_stage = pl.format("Stage {}: {}", "stage", part) if has_stages else "Ranks: " + part
        return {
            "Mean step": self.breakdown.with_columns(label=of_step),
            "Mean rank": self.stages.with_columns(label=of_stage),
            "Calls that no compute hides, by group": self.groups.with_columns(label="group"),
        }

    def summary(self) -> dict[str, object]:
        return {
            "runs": [{"name": job.name, "verdict": job.verdict} for job in self.jobs],
            "is_synthetic": self.is_synthetic,
            "verdict": self.verdict,
            "warnings": self.warnings,
            "tables": [
                {"heading": heading, "rows": rows.to_dicts()}
                for heading, rows in self.tables().items()
                if rows.height
            ],
            "finding_count": self.findings.height,
            "findings": self.findings.head(_MOST_FINDINGS).to_dicts(),
        }

    def answers(self) -> Answers:
        return {}

    def recorded(self) -> Requests:
        return ()


class JobComparison(View):
    """Two runs of a job, as frames and as a view. Make one with `compare`. Times are per step."""

    _kind = traitlets.Unicode("job_comparison").tag(sync=True)
    _source: _JobChanges

    def __init__(
        self, before: ProfileLike | Ranks, after: ProfileLike | Ranks, *, rules: Rules = None
    ) -> None:
        super().__init__(_JobChanges(*(_loaded(run)._with_rules(rules) for run in (before, after))))

    @property
    def verdict(self) -> str:
        """Whether the step changed, and in which part."""
        return self._source.verdict

    @property
    def warnings(self) -> list[str]:
        """Why the runs may not be comparable."""
        return self._source.warnings

    @property
    def breakdown(self) -> pl.DataFrame:
        """The step, and each `part` of its critical path."""
        return self._source.breakdown

    @property
    def stages(self) -> pl.DataFrame:
        """One row per `stage` and `part`, for the stage's mean rank."""
        return self._source.stages

    @property
    def groups(self) -> pl.DataFrame:
        """One row per `group` name: the time of its calls that no compute hides."""
        return self._source.groups

    @property
    def findings(self) -> pl.DataFrame:
        """The advice on both runs, with a `status` of gone, new or kept."""
        return self._source.findings

    def _title(self) -> str:
        return " vs ".join(job.name for job in self._source.jobs)

    def _sources(self) -> list[str]:
        return [
            text
            for job in self._source.jobs
            for text in (job.name, *job.captures["path"], *job.failures["path"])
        ]

    def _snapshot(self) -> Snapshot:
        def cell(ns: int | None) -> str:
            return "–" if ns is None else format_duration(ns)

        step, *others = self._source.tables().values()
        largest = pl.concat(others, how="diagonal").sort(
            -pl.col("change_ns").abs(), nulls_last=True
        )
        rows = [
            {
                "Part": row["label"],
                "Before": cell(row["before_ns"]),
                "After": cell(row["after_ns"]),
                "Verdict": row["verdict"] or "–",
            }
            for row in (*step.to_dicts(), *largest.to_dicts())
        ]
        notes = [SYNTHETIC] * self._source.is_synthetic + self.warnings
        return Snapshot(None, rows, notes, lead=self.verdict)

    def __repr__(self) -> str:
        return f"JobComparison({'closed' if self.comm is None else self._title()})"


def _loaded(run: object) -> Ranks:
    if isinstance(run, str | os.PathLike) and is_job(run):
        run = load_ranks(run)
    if not isinstance(run, Ranks):
        raise InputError(
            "One of the runs is not a job. Compare two jobs, or one rank of each, such as "
            "before[0] and after[0]."
        )
    if not run._facts.replay.total_ns:
        raise InputError(f"{run.name} recorded no time, so it cannot be compared.")
    return run
