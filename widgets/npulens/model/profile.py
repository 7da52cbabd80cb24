"""One rank's profile, as Polars tables."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from npulens.errors import InputError
from npulens.model.arguments import parse_arguments
from npulens.model.launches import LaunchIndex
from npulens.model.layout import Layout
from npulens.model.stacks import call_stacks
from npulens.model.step_marks import find_steps, spanning
from npulens.model.tables import (
    ALLOCATIONS,
    COLLECTIVES,
    COUNTERS,
    FLOWS,
    INSTANTS,
    KERNELS,
    STEP_TOTALS,
    STEPS,
    TENSOR_USES,
    TRAFFIC,
    conform,
)


@dataclass(frozen=True)
class Capture:
    """What is known about how a profile was recorded. Unknown is None."""

    name: str
    rank: int | None = None
    level: str | None = None
    cann_version: str | None = None
    is_ascend: bool = False
    # The device work was modelled, so none of its times is a measurement.
    is_synthetic: bool = False
    # As recorded. For Ascend this is a family, such as `Ascend910B`, and never a model.
    device_name: str | None = None
    # As the driver lists them, which may be one more than run kernels.
    ai_cores: int | None = None
    rated_mhz: int | None = None
    # The few variables that the profiler records. One that was not set is empty.
    environment: dict[str, str] = field(default_factory=dict, hash=False, repr=False)
    # Megatron's `world_size`, `pipeline_model_parallel_size` and the like.
    parallel_sizes: dict[str, int] = field(default_factory=dict, hash=False, repr=False)
    # What each `group` of the collectives is for, such as `pp` or `dp_cp`.
    group_names: dict[str, str] = field(default_factory=dict, hash=False, repr=False)
    # The global ranks of each `group`, in the group's own order.
    group_ranks: dict[str, list[int]] = field(default_factory=dict, hash=False, repr=False)
    # Only the communication tables were kept, so a gap between collectives is not idle time.
    has_only_collectives: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """A loaded profile. Times are Int64 nanoseconds from `origin_ns`; unknown values are null.

    Make one with `npulens.load`. `docs/tables.md` describes every column.
    """

    capture: Capture
    origin_ns: int
    _layout: Layout
    kernels: pl.DataFrame = field(default_factory=KERNELS.to_frame)
    collectives: pl.DataFrame = field(default_factory=COLLECTIVES.to_frame)
    flows: pl.DataFrame = field(default_factory=FLOWS.to_frame)
    counters: pl.DataFrame = field(default_factory=COUNTERS.to_frame)
    allocations: pl.DataFrame = field(default_factory=ALLOCATIONS.to_frame)
    instants: pl.DataFrame = field(default_factory=INSTANTS.to_frame)
    traffic: pl.DataFrame = field(default_factory=TRAFFIC.to_frame)
    # Steps that no host slices mark: those that a database lists, and inferred ones.
    _listed_steps: pl.DataFrame = field(default_factory=STEPS.to_frame)
    _mark_numbers: pl.DataFrame = field(
        default_factory=STEPS.to_frame().select("slice", "step").clone
    )
    # The profiler's own breakdown, for a capture that has only collectives.
    _step_totals: pl.DataFrame = field(default_factory=STEP_TOTALS.to_frame)
    warnings: list[str] = field(default_factory=list)
    _tensor_uses: pl.DataFrame = field(default_factory=TENSOR_USES.to_frame)

    @property
    def slices(self) -> pl.DataFrame:
        return self._layout.slices

    @property
    def tracks(self) -> pl.DataFrame:
        return self._layout.tracks

    @cached_property
    def steps(self) -> pl.DataFrame:
        marks = self._marks
        if marks["pid"].n_unique() > 1:
            # Every rank of a merged trace marks each step. It runs from the first to the last.
            return spanning(marks)
        for steps in (marks.drop("pid"), self._listed_steps):
            if steps.height:
                return conform(steps, STEPS).with_columns(pl.col("is_inferred").fill_null(False))
        work = (self.kernels, self.collectives)
        return spanning(*(rows.select(pl.col("^(step|start_ns|dur_ns)$")) for rows in work))

    @cached_property
    def duration_ns(self) -> int:
        """From the start of the first slice to the end of the last."""
        return int(self._layout.index.end.max())

    def args(self, slice_id: int) -> dict[str, Any]:
        """The arguments recorded with a slice, apart from its call stack."""
        return parse_arguments(self._layout.recorded["args"][self._checked(slice_id)])

    def call_stack(self, slice_id: int) -> list[str]:
        """The Python frames around a slice, innermost first. Empty if none was recorded."""
        stacks = call_stacks(self._layout, np.array([self._checked(slice_id)]))
        return stacks.to_list()[0] or []

    @cached_property
    def _marks(self) -> pl.DataFrame:
        """The steps of each process. Those of an engine keep their numbers after `steps=`."""
        marks = find_steps(self._layout)
        return marks.update(self._mark_numbers, on="slice").sort("start_ns", "step")

    @cached_property
    def _launches(self) -> LaunchIndex:
        return LaunchIndex(self._layout.index, self.kernels)

    def _checked(self, slice_id: int) -> int:
        if not 0 <= slice_id < self.slices.height:
            raise InputError(f"No slice has id {slice_id}: ids run to {self.slices.height - 1}.")
        return slice_id

    def __repr__(self) -> str:
        notes = [" (synthetic)"] if self.capture.is_synthetic else []
        notes += [f"\n  Warning: {warning}" for warning in self.warnings]
        return (
            f"Profile {self.capture.name!r}: {self.duration_ns / 1e6:,.1f} ms, "
            f"{self.slices.height:,} slices on {self.tracks.height:,} tracks, "
            f"{self.kernels.height:,} kernels{''.join(notes)}"
        )
