"""One of two compared runs: the steps that count, and what happened in each."""

from functools import cached_property

import polars as pl

from npulens.analysis.operators import GroupBy, Subject, members
from npulens.comparison.changes import Samples
from npulens.comparison.drift import Drift, drift_between, steady_ops
from npulens.model.lookup import slices_on
from npulens.model.profile import Profile
from npulens.model.step_kinds import StepKind, step_kinds, steps_of_kind
from npulens.model.tables import STAND_IN, as_ints, is_torch_op
from npulens.model.work_steps import device_slice_steps, device_work, step_at

# The one step of a profile that marks none.
WHOLE = -1


def without_places(text: pl.Expr) -> pl.Expr:
    """An edit moves a function to another line, and a notebook's cell to another file."""
    return text.str.replace(r"\S*ipykernel_\d+/\d+\.py", "cell").str.replace(r"\(\d+\): ", ": ")


def sides_of(before: Profile, after: Profile, kind: StepKind | None) -> tuple["Side", "Side"]:
    """Serving runs are compared in one kind of step: by default, the commonest that both have."""
    shared = (each for each in step_kinds(before) if each in step_kinds(after))
    kind = kind or next(shared, None)
    return Side(before, kind), Side(after, kind)


def host_drift(before: "Side", after: "Side") -> Drift | None:
    return drift_between(before.steady_ops, after.steady_ops)


class Side:
    def __init__(self, profile: Profile, kind: StepKind | None = None) -> None:
        self.profile, self.kind = profile, kind
        self._members: dict[tuple[Subject, GroupBy], pl.DataFrame] = {}

    @cached_property
    def steps(self) -> pl.DataFrame:
        """step, start_ns and dur_ns of the steps that count."""
        return self._marked.join(self.short_steps, on="step", how="anti", maintain_order="left")

    @cached_property
    def short_steps(self) -> pl.DataFrame:
        """The first or last step, with its `work`, if the recording began or ended inside it."""
        work = pl.concat([self.torch_ops.select("step"), self._device_work.select("step")])
        count, place = pl.col("work"), pl.int_range(pl.len())
        return (
            self._marked.join(
                work.group_by("step").len("work"), on="step", how="left", maintain_order="left"
            )
            .select("step", count.fill_null(0))
            .filter((place == 0) | (place == pl.len() - 1), count * 2 < count.median())
        )

    @cached_property
    def torch_ops(self) -> pl.DataFrame:
        """The slices of PyTorch's own ops, as opposed to annotations, each with its `step`."""
        ops = slices_on(self.profile, pl.col("kind") == "host_ops").filter(is_torch_op())
        return self.on_host(ops.select("start_ns", "dur_ns"))

    @cached_property
    def is_stand_in(self) -> bool:
        """Whether a patch's fused calls ran in it without an NPU."""
        names = self.profile.slices["name"].unique().cast(pl.String)
        return names.str.ends_with(STAND_IN).any()

    @cached_property
    def steady_ops(self) -> pl.DataFrame:
        return steady_ops(self.members("ops", "shape"), self.steps.height)

    def members(self, of: Subject, by: GroupBy) -> pl.DataFrame:
        """The ops or kernels of the steps that count, each with its `step`."""
        if (of, by) not in self._members:
            rows = members(self.profile, of, by)
            if of == "ops":
                rows = self.on_host(rows)
            else:
                steps = self.numbered(device_slice_steps(self.profile))
                rows = rows.join(steps, left_on="id", right_on="slice")
            self._members[of, by] = rows.join(self.steps, on="step", how="semi")
        return self._members[of, by]

    def samples(self, rows: pl.DataFrame) -> Samples:
        """`rows` has group, step, count and ns."""
        counted = self.numbered(rows).join(self.steps, on="step", how="semi")
        return Samples(counted.drop_nulls("ns"), self.steps.height, self.is_stand_in)

    def numbered(self, rows: pl.DataFrame) -> pl.DataFrame:
        is_whole = self.profile.steps.is_empty()
        return rows.with_columns(step=pl.lit(WHOLE, pl.Int64)) if is_whole else rows

    def on_host(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With the `step` in which each row starts; null before the first and after the last."""
        return self.numbered(rows.with_columns(step_at(self.profile, as_ints(rows["start_ns"]))))

    def placed(self, found: pl.DataFrame) -> pl.DataFrame:
        """Occurrences with their `step`. One on a device is in the step that launched it."""
        tasks = self.numbered(device_slice_steps(self.profile))
        launched_in = (
            pl.col("slices")
            .list.first()
            .replace_strict(tasks["slice"], tasks["step"], default=None, return_dtype=pl.Int64)
        )
        return self.on_host(found).with_columns(step=pl.coalesce(launched_in, "step"))

    @cached_property
    def _device_work(self) -> pl.DataFrame:
        return self.numbered(device_work(self.profile))

    @cached_property
    def _marked(self) -> pl.DataFrame:
        steps = steps_of_kind(self.profile, self.kind) if self.kind else self.profile.steps
        steps = steps.select("step", "start_ns", "dur_ns")
        whole = pl.DataFrame([(WHOLE, 0, self.profile.duration_ns)], steps.schema, orient="row")
        return steps.unique("step", keep="first", maintain_order=True) if steps.height else whole
