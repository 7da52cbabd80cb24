"""One profile's steps, ready to be explained and replayed."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from npulens.model.lookup import slice_index
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.step_kinds import kind_of_steps
from npulens.model.tables import as_ints
from npulens.replay.change import Change, Numbers
from npulens.replay.effects import Effects
from npulens.replay.graph import Effect
from npulens.replay.path import path_of
from npulens.replay.program import program_of
from npulens.replay.reduction import ReducedGraph, reduce_graph
from npulens.replay.verdict import VERDICTS, Evidence, Verdict, evidence_of, in_turn, judged
from npulens.replay.waits import host_waits, waits_inside
from npulens.replay.windows import Windows


class Replay:
    """`step` is null in a profile that marks none, which counts as one."""

    def __init__(self, profile: Profile) -> None:
        self.warnings: list[str] = []
        self._index = slice_index(profile)
        self._step_slices = as_ints(profile.steps["slice"].drop_nulls())
        self._program = program_of(profile, self.warnings.append)
        self._windows = Windows(profile, self._program)
        self._kinds = kind_of_steps(profile, self._windows.rows["step"])
        self._effects = Effects(self._program, self._index)
        self._waits = host_waits(profile, self._program)

    def predict(self, change: Change, step: int | None = None) -> pl.DataFrame:
        """Columns: step, measured_ns, predicted_ns. The change is made in every step it names."""
        predicted = self._windows.predicted_ns([self._effects.of(change) or Effect()])
        rows = self._windows.rows.select(
            "step",
            measured_ns=self._windows.measured_ns,
            predicted_ns=predicted[:, 0].astype(np.int64),
        )
        return rows if step is None else rows.filter(step=step)

    def models(self, slices: Numbers) -> bool:
        """Whether any of these slices is work on a host thread or a stream."""
        return bool(self._effects.spans(np.asarray(slices, dtype=np.int64))[-1].any())

    def savings(self, changes: Sequence[Change]) -> list[int | None]:
        """What each change saves by itself in all steps together. None where it is not modelled."""
        effects = [self._effects.of(change) for change in changes]
        predicted = self._windows.predicted_ns([effect for effect in effects if effect])
        saved = iter(self._windows.measured_ns.sum() - predicted.sum(axis=0))
        return [int(next(saved)) if effect else None for effect in effects]

    def reduced(self, changes: Sequence[Change]) -> ReducedGraph:
        """What a job needs of this rank to replay these changes."""
        effects = [self._effects.of(change) for change in changes]
        return reduce_graph(self._program, self._windows.bounds, effects)

    def path_through(self, spans: pl.DataFrame) -> pl.DataFrame:
        """The path back from each `lane`, `follows_join` and `end_ns` to its `start_ns`."""
        return path_of(self._program, spans, self._index, self._step_slices)

    @cached_property
    def path(self) -> pl.DataFrame:
        return path_of(self._program, self._windows.rows, self._index, self._step_slices)

    @cached_property
    def causes(self) -> pl.DataFrame:
        """The path's `dur_ns` by `step` and `cause`, the longest of each step first."""
        totals = self.path.group_by("step", "cause").agg(pl.sum("dur_ns"))
        return totals.sort("step", "dur_ns", "cause", descending=[False, True, False])

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        """Columns: step, measured_ns, limit, its `share` of the step, and sentence."""
        steps = self._windows.rows["step"]
        rows = [
            (
                step,
                row[0],
                *judged(Evidence(*row), self._program, "capture" if step is None else "step"),
            )
            for step, row in zip(steps, self._evidence.iter_rows(), strict=True)
        ]
        return pl.DataFrame(rows, VERDICTS, orient="row")

    @cached_property
    def verdict(self) -> Verdict:
        """For all steps together. Each kind of serving step gets a sentence, the longest first."""
        if self._kinds.n_unique() > 1:
            return self._verdict_by_kind()
        if self.verdicts.height == 1:
            return Verdict(*self.verdicts.select("limit", "sentence").row(0))
        mean = Evidence(*self._evidence.mean().fill_null(0).row(0))
        limit, _, sentence = judged(mean, self._program, "mean step")
        return Verdict(limit, sentence)

    def _verdict_by_kind(self) -> Verdict:
        steps = self._evidence.with_columns(self._kinds).drop_nulls("kind")
        limits, sentences = [], {}
        for own in sorted(steps.partition_by("kind"), key=lambda own: -own["measured_ns"].sum()):
            subject = f"{'mean ' if own.height > 1 else ''}{own['kind'][0]} step"
            mean = Evidence(*own.drop("kind").mean().row(0))
            limit, _, sentences[own["kind"][0]] = judged(mean, self._program, subject)
            limits.append(limit)
        return Verdict(limits[0], in_turn(sentences))

    @property
    def waits(self) -> pl.DataFrame:
        """Each time the host waited for the device.

        `slice` is the call, `waited_for` the task whose end let it go on, and `cause` what the
        device mostly did meanwhile.
        """
        return self._waits.drop("lane").sort("start_ns")

    def waited_for(self, slices: Numbers) -> pl.DataFrame:
        """The `waits` inside these host slices, each of which is their `owner`."""
        ids = np.asarray(slices, dtype=np.int64)
        return waits_inside(ids, self._waits, self._program, self._effects).drop("lane")

    @cached_property
    def _evidence(self) -> pl.DataFrame:
        return evidence_of(self._program, self._windows, self._effects, self.causes)


@once_per_profile
def replay_of(profile: Profile) -> Replay:
    return Replay(profile)
