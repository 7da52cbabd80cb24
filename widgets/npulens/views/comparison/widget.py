"""Before and after: what a change did to a step."""

from typing import Literal

import polars as pl
import traitlets

from npulens.advice.rules.rulebook import Rules
from npulens.analysis.flame import Over
from npulens.analysis.operators import GroupBy, Subject
from npulens.analysis.scope import ProfileLike, as_profile
from npulens.comparison.flame import flame_changes, with_paths
from npulens.comparison.tables import Time, operator_changes
from npulens.errors import InputError
from npulens.model.profile import Profile
from npulens.model.step_kinds import StepKind
from npulens.ranks.job import Ranks
from npulens.sharing.content import ShownProfile
from npulens.views.cluster.comparison import JobComparison, is_a_job
from npulens.views.comparison.snapshot import (
    breakdown_picture,
    change_rows,
    findings_note,
    saving_notes,
)
from npulens.views.comparison.source import ComparisonSource
from npulens.views.core.base import View
from npulens.views.core.embedded import EmbeddedProfile
from npulens.views.core.snapshot import Snapshot


class Comparison(View):
    """Two runs, as frames and as a view. Make one with `compare`. Times are means per step.

    `aligned_steps` is the step of each run on which the timelines are aligned: read it or set it.
    `selection` holds the slices selected in the timelines, each with its `run`.
    """

    _kind = traitlets.Unicode("comparison").tag(sync=True)
    _source: ComparisonSource

    aligned_steps = traitlets.Tuple(traitlets.CInt(), traitlets.CInt()).tag(sync=True)
    selection = traitlets.Instance(pl.DataFrame, read_only=True)
    _selected_before = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)
    _selected_after = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)
    _query_before = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)
    _query_after = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)
    # From the start of the aligned steps. Empty until the timelines have been shown.
    _window = traitlets.List(traitlets.CInt()).tag(sync=True)
    _tab = traitlets.Unicode("operators").tag(sync=True)

    def __init__(
        self,
        before: ProfileLike,
        after: ProfileLike,
        *,
        rules: Rules = None,
        kind: StepKind | None = None,
    ) -> None:
        source = ComparisonSource(
            EmbeddedProfile("before", _loaded(before), rules),
            EmbeddedProfile("after", _loaded(after), rules),
            kind,
        )
        by_length = [side.steps.sort("dur_ns", "step")["step"] for side in source.sides]
        typical = tuple(steps[(len(steps) - 1) // 2] for steps in by_length)
        super().__init__(source, aligned_steps=typical)
        self._resolve_selection(None)

    @property
    def warnings(self) -> list[str]:
        """Why the runs may not be comparable."""
        return self._source.warnings

    @property
    def breakdown(self) -> pl.DataFrame:
        """One row for each `part` of a step that either run recorded."""
        return self._source.breakdown

    @property
    def findings(self) -> pl.DataFrame:
        """The advice on both runs, with a `status` of gone, new or kept."""
        return self._source.findings

    @property
    def fusion_saving(self) -> pl.DataFrame:
        """Per step: what the fusion findings that are gone should save, and what the step saved."""
        return self._source.saving

    def operators(
        self, *, of: Subject = "ops", by: GroupBy = "name", time: Time = "self"
    ) -> pl.DataFrame:
        """One row per group of host ops or kernels, the largest change first.

        `of` and `by` are as for `operator_stats`. An op's `time` is its own, its total with the
        ops that it calls, or that of the kernels that it launches.
        """
        return operator_changes(*self._source.sides, of, by, time)

    def flame_tree(
        self, *, over: Over = "ops", time: Literal["host", "device"] = "host"
    ) -> pl.DataFrame:
        """One row per `path` of ops, modules or Python frames, with all below it."""
        return with_paths(flame_changes(*self._source.sides, over, time))

    @traitlets.validate("aligned_steps")
    def _check_steps(self, proposal: traitlets.Bunch) -> tuple[int, int]:
        steps: tuple[int, int] = proposal["value"]
        for step, side in zip(steps, self._source.sides, strict=True):
            if step not in (known := side.steps["step"]):
                raise InputError(
                    f"There is no step {step} to align on: {side.profile.capture.name} has "
                    f"steps {known.min()!r} to {known.max()!r}."
                )
        return steps

    @traitlets.observe("_selected_before", "_selected_after")
    def _resolve_selection(self, _: object) -> None:
        selected = self._selected_before, self._selected_after
        rows = pl.concat(
            shown.select(own).select(pl.lit(shown.name).alias("run"), pl.all())
            for shown, own in zip(self._source.embedded, selected, strict=True)
        )
        self.set_trait("selection", rows)

    def _shown_profiles(self) -> list[ShownProfile]:
        """Each with the window on show, which a thinned page keeps in detail."""
        profiles = []
        for embedded, side, step in zip(
            self._source.embedded, self._source.sides, self.aligned_steps, strict=True
        ):
            _, start_ns, dur_ns = side.steps.filter(step=step).row(0)
            from_ns, to_ns = self._window or (0, dur_ns)
            profiles.append(embedded.shown((start_ns + from_ns, start_ns + to_ns)))
        return profiles

    def _title(self) -> str:
        return " vs ".join(side.profile.capture.name for side in self._source.sides)

    def _snapshot(self) -> Snapshot:
        rows = change_rows(self.operators(of=self._source.first_subject))
        notes = [*self.warnings, *saving_notes(self.fusion_saving), findings_note(self.findings)]
        return Snapshot(breakdown_picture(self.breakdown), rows, notes)

    def __repr__(self) -> str:
        return f"Comparison({'closed' if self.comm is None else self._title()})"


def compare(
    before: ProfileLike | Ranks,
    after: ProfileLike | Ranks,
    *,
    rules: Rules = None,
    kind: StepKind | None = None,
) -> Comparison | JobComparison:
    """What changed between two profiles, recordings or jobs. `rules` is as for `matches`.

    Serving runs are compared in one `kind` of step: by default, the commonest that both have.
    """
    if is_a_job(before) or is_a_job(after):
        if kind is not None:
            raise InputError("kind is for two profiles. Compare one rank of each job.")
        return JobComparison(before, after, rules=rules)
    return Comparison(_loaded(before), _loaded(after), rules=rules, kind=kind)


def _loaded(run: ProfileLike | Ranks) -> Profile:
    if isinstance(run, Ranks):
        raise InputError("Give two jobs to compare, or one rank of each, such as before[0].")
    return as_profile(run)
