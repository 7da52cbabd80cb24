"""Answers the browser's questions about two runs."""

from functools import cached_property
from itertools import product
from typing import Annotated, TypeAlias, get_args

import polars as pl

from npulens.analysis.flame import Over
from npulens.analysis.operators import GROUPINGS, GroupBy, Subject
from npulens.comparison.caveats import caveats, undecided
from npulens.comparison.flame import WEIGHTS, flame_changes
from npulens.comparison.saving import fusion_saving
from npulens.comparison.side import host_drift, sides_of
from npulens.comparison.tables import (
    TIME_COLUMNS,
    Time,
    breakdown_changes,
    finding_changes,
    findings_of,
    occurrences_of,
    operator_changes,
)
from npulens.model.step_kinds import StepKind
from npulens.views.core.embedded import EmbeddedProfile
from npulens.views.core.questions import Answers, Arguments, Questions, Requests, TypeScript

# These keep each answer to one message.
_MOST_ROWS, _MOST_NODES, _MOST_FINDINGS, _MOST_SLICES, _MOST_LETTERS = 3000, 4000, 300, 20, 240


# Of each run, only the timeline is shown.
_TIMELINE_QUESTIONS = ("summary", "matches", "counter_overview")

COMPARISON_QUESTIONS = Questions()

NodeChange: TypeAlias = Annotated[dict[str, object], TypeScript("comparison/data", "NodeChange")]


def _every_table(_: object) -> list[Arguments]:
    return [
        {"of": of, "by": by, "time": time}
        for of, keys in GROUPINGS.items()
        for by, time in product(keys, TIME_COLUMNS if of == "ops" else ["self"])
    ]


def _every_flame(_: object) -> list[Arguments]:
    return [{"over": over, "time": time} for over, time in product(get_args(Over), WEIGHTS)]


class ComparisonSource:
    def __init__(
        self, before: EmbeddedProfile, after: EmbeddedProfile, kind: StepKind | None = None
    ) -> None:
        self.embedded = before, after
        self.sides = sides_of(before.profile, after.profile, kind)
        self.breakdown = breakdown_changes(*self.sides)
        self.warnings = caveats(*self.sides) + undecided(self.breakdown, host_drift(*self.sides))
        occurrences = [
            occurrences_of(side, shown.matches, shown.session.data.kernel_rules)
            for side, shown in zip(self.sides, self.embedded, strict=True)
        ]
        self._found = list(map(findings_of, self.sides, occurrences))
        self.findings = finding_changes(*self._found)
        self.saving = fusion_saving(self.sides[0], occurrences[0], self.findings, self.breakdown)

    @cached_property
    def first_subject(self) -> Subject:
        """Kernels if both runs have them, since that is where a device's time goes."""
        return "kernels" if all(side.profile.kernels.height for side in self.sides) else "ops"

    def summary(self) -> dict[str, object]:
        return {
            "runs": [
                {"name": side.profile.capture.name, "steps": side.steps.to_dicts()}
                for side in self.sides
            ],
            "warnings": self.warnings,
            "breakdown": self.breakdown.to_dicts(),
            "saving": next(self.saving.iter_rows(named=True), None),
            "findings": self._placed_findings(),
            "finding_count": self.findings.height,
            "first_subject": self.first_subject,
            "first_table": self.table(self.first_subject, "name", "self"),
        }

    @COMPARISON_QUESTIONS.declare(name="changes", recorded=_every_table)
    def table(
        self, of: Subject, by: GroupBy, time: Time
    ) -> Annotated[dict[str, object], TypeScript("comparison/data", "ChangeTable")]:
        table = operator_changes(*self.sides, of, by, time)
        rows = table.head(_MOST_ROWS).with_columns(pl.col("group").str.head(_MOST_LETTERS))
        return {"rows": rows.to_dicts(), "group_count": table.height}

    @COMPARISON_QUESTIONS.declare(name="flame_changes", recorded=_every_flame)
    def flame(self, over: Over, time: str) -> list[NodeChange]:
        """The heaviest nodes. None outweighs its parent, so they form a tree."""
        weight = pl.max_horizontal("before_ns", "after_ns")
        tree = flame_changes(*self.sides, over, time).filter(weight > 0)
        heaviest = tree.sort(-weight, "node").head(_MOST_NODES).sort("node")
        return heaviest.with_columns(pl.col("name").str.head(_MOST_LETTERS)).to_dicts()

    def answers(self) -> Answers:
        before, after = self.embedded
        return COMPARISON_QUESTIONS.answers(self) | before.answers() | after.answers()

    def recorded(self) -> Requests:
        yield from COMPARISON_QUESTIONS.recorded(self)
        for run in self.embedded:
            yield from run.recorded(only=_TIMELINE_QUESTIONS)

    def _placed_findings(self) -> list[dict[str, object]]:
        place = pl.struct(
            "track",
            "start_ns",
            pl.col("slices").fill_null([]).list.head(_MOST_SLICES),
            end_ns=pl.col("start_ns") + pl.col("dur_ns"),
        )
        listed = self.findings.head(_MOST_FINDINGS)
        for name, found in zip(("before", "after"), self._found, strict=True):
            places = found.drop_nulls(["start_ns", "dur_ns"]).select(
                "advisor", "title", place.alias(name)
            )
            listed = listed.join(places, on=["advisor", "title"], how="left", maintain_order="left")
        return listed.to_dicts()
