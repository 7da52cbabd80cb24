"""Some steps told by their layers: a typical one, those that differ, and what lies outside."""

from functools import cached_property

import polars as pl

from npulens.analysis.layers import PART_NAMES, layer_members, layer_runs
from npulens.analysis.operators import task_names
from npulens.model.layers.sequence import host_sequences
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.step_kinds import StepKind, step_kinds, steps_of_kind
from npulens.model.tables import as_ints
from npulens.model.work_steps import device_work, step_at

OUTSIDE, OUTSIDE_COMMUNICATION = "outside", "outside_communication"
# A layer differs in time from this share of the typical layer's.
NOTABLE_CHANGE = 0.1
_PHASES = pl.Enum(["forward", "recomputed", "backward"])
_DURATION, _WORK = pl.col("dur_ns"), pl.col("work_ns")
_LAYER = ("phase", "layer")


def phase_or_recomputed() -> pl.Expr:
    """Over `layer_runs`. A recomputed layer may stop early, so it is unlike a forward one."""
    return pl.when("is_recomputed").then(pl.lit("recomputed")).otherwise("phase").alias("phase")


class LayerSummary:
    """Of one `step`, or else of all steps of one `kind`: by default, the commonest.

    Work is kernels and collectives, or in a profile of the host alone, ops.
    """

    def __init__(
        self, profile: Profile, step: int | None = None, kind: StepKind | None = None
    ) -> None:
        self.profile = profile
        kind = kind or next(iter(step_kinds(profile)), None)
        steps = steps_of_kind(profile, kind) if kind else profile.steps
        self.steps = steps if step is None else profile.steps.filter(step=step)
        self.runs = self.of_steps(layer_runs(profile)).with_columns(
            phase_or_recomputed().cast(_PHASES),
            work_ns=pl.sum_horizontal(f"{part}_ns" for part in PART_NAMES),
        )

    def of_steps(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those whose `step` is covered. A profile that marks none counts as one step."""
        if self.profile.steps.is_empty():
            return rows
        return rows.filter(pl.col("step").is_in(self.steps["step"].implode()))

    @cached_property
    def parts(self) -> pl.DataFrame:
        """Columns: part, and its dur_ns in a mean step. Parts that take no time are left out."""
        totals = {part: self.runs[f"{part}_ns"].sum() for part in PART_NAMES}
        for part, is_collective in ((OUTSIDE, False), (OUTSIDE_COMMUNICATION, True)):
            totals[part] = self._outside_work.filter(is_collective=is_collective)["dur_ns"].sum()
        rows = pl.DataFrame({"part": list(totals), "dur_ns": list(totals.values())})
        return rows.filter(_DURATION > 0).with_columns(self._per_step(_DURATION))

    @cached_property
    def outside(self) -> pl.DataFrame:
        """Work in no layer: name, count and dur_ns in a mean step, and the longest `slice`."""
        work = self._outside_work
        return (
            work.with_columns(_names(self.profile, work["slice"]))
            .group_by("name", "is_collective")
            .agg(
                pl.col("slice").get(_DURATION.arg_max()),
                self._per_step(_DURATION.sum()),
                count=pl.len() / self._step_count,
            )
            .sort("dur_ns", "name", descending=[True, False])
            .select("name", "count", "dur_ns", "is_collective", "slice")
        )

    @cached_property
    def layers(self) -> pl.DataFrame:
        """For each phase and layer, its median run, as a row of `layer_runs`.

        It gains work_ns and its quartiles low_ns and high_ns, `slices`, and `is_typical`: true for
        the median of the layers that run the commonest sequence of kernels.
        """
        medians = self._median_runs
        sequences = self._members.group_by("run").agg(
            slices="slice", sequence=pl.col("name").str.join("\n")
        )
        rows = medians.join(sequences, on="run").sort("work_ns", "run")
        rows = rows.with_columns(alike=pl.len().over("phase", "sequence"))
        is_common = pl.col("alike") == pl.max("alike")
        typical = pl.col("run").filter(is_common).get((is_common.sum() - 1) // 2).over("phase")
        return rows.with_columns(is_typical=pl.col("run") == typical).drop("sequence").sort(_LAYER)

    @cached_property
    def typical(self) -> pl.DataFrame:
        """Each phase's typical layer in order: phase, layer, name, part, dur_ns and slice."""
        chosen = self.layers.filter("is_typical").select("run", *_LAYER)
        return chosen.join(self._members, on="run", maintain_order="left_right").select(
            *_LAYER, "name", "part", "dur_ns", "slice"
        )

    @cached_property
    def differing(self) -> pl.DataFrame:
        """Layers unlike the typical one, those with the same cause as one row, the largest first.

        Columns: phase, layers, change_ns (their mean), change (as a share), and the kernel `name`
        that explains most: the `reason` is that it is slower, faster, extra or missing.
        """
        of_typical = {
            name: pl.col(name).filter("is_typical").first().over("phase")
            for name in ("run", "work_ns", "low_ns", "high_ns")
        }
        change_ns = _WORK - of_typical["work_ns"]
        # Runs of one layer vary too, so most of them must lie clear of the typical layer's.
        is_clear = (pl.col("low_ns") > of_typical["high_ns"]) | (
            pl.col("high_ns") < of_typical["low_ns"]
        )
        layers = self.layers.select(
            *_LAYER,
            "run",
            typical=of_typical["run"],
            change_ns=change_ns,
            change=(change_ns / of_typical["work_ns"]).fill_nan(0),
            is_notable=is_clear & (change_ns.abs() >= NOTABLE_CHANGE * of_typical["work_ns"]),
        )
        return (
            layers.join(self._causes(layers), on="run")
            .group_by("phase", "reason", "name")
            .agg(
                pl.col("layer").sort().alias("layers"),
                pl.mean("change_ns").round().cast(pl.Int64),
                pl.mean("change"),
            )
            .sort("phase", -pl.col("change_ns").abs() * pl.col("layers").list.len(), "name")
            .select("phase", "layers", "change_ns", "change", "reason", "name")
        )

    def _causes(self, layers: pl.DataFrame) -> pl.DataFrame:
        """The `name` and `reason` that best explain a `run`'s other calls, and its other time."""
        totals = self._members.group_by("run", "name").agg(
            _DURATION.sum(), count=pl.len().cast(pl.Int64)
        )
        typical = layers.select("run", "typical").join(totals, left_on="typical", right_on="run")
        negated = typical.select("run", "name", -pl.col("dur_ns", "count"))
        changes = pl.concat([totals, negated]).group_by("run", "name").sum().join(layers, on="run")
        count = pl.col("count")

        def leading(rows: pl.DataFrame, *weights: pl.Expr) -> pl.DataFrame:
            return rows.sort(*weights, "name", descending=True).unique("run", keep="first")

        # Where a kernel takes another's place, it says more than the one that is missing.
        other_calls = leading(changes.filter(count != 0), count > 0, _DURATION.abs())
        other_times = leading(changes.filter("is_notable"), _DURATION * pl.col("change_ns").sign())
        reason = (
            pl.when(count > 0)
            .then(pl.lit("extra"))
            .when(count < 0)
            .then(pl.lit("missing"))
            .when(_DURATION > 0)
            .then(pl.lit("slower"))
            .otherwise(pl.lit("faster"))
        )
        causes = pl.concat([other_calls, other_times.filter(count == 0)])
        return causes.select("run", "name", reason=reason)

    @cached_property
    def _median_runs(self) -> pl.DataFrame:
        return (
            self.runs.sort("work_ns", "run")
            .with_columns(
                low_ns=_WORK.quantile(0.25, "lower").over(_LAYER),
                high_ns=_WORK.quantile(0.75, "higher").over(_LAYER),
            )
            .filter((pl.int_range(pl.len()) == (pl.len() - 1) // 2).over(_LAYER))
        )

    @cached_property
    def _members(self) -> pl.DataFrame:
        """Of the median runs, in order of time."""
        members = layer_members(self.profile).join(self._median_runs, on="run", how="semi")
        members = members.sort("start_ns", "slice").cast({"part": pl.String})
        return members.with_columns(_names(self.profile, members["slice"]))

    @cached_property
    def _outside_work(self) -> pl.DataFrame:
        return self.of_steps(_work_outside(self.profile))

    @cached_property
    def _step_count(self) -> int:
        """Each device's share of a step counts as one."""
        work = (rows.select("step", "device") for rows in (self.runs, self._outside_work))
        return max(pl.concat(work).n_unique(), 1)

    def _per_step(self, total_ns: pl.Expr) -> pl.Expr:
        return (total_ns / self._step_count).round().cast(pl.Int64)


@once_per_profile
def _work_outside(profile: Profile) -> pl.DataFrame:
    if profile.kernels.height:
        work = device_work(profile)
    else:
        none = pl.DataFrame(schema=dict.fromkeys(("slice", "start_ns", "dur_ns"), pl.Int64))
        ops = (each.items.select(none.columns) for each in host_sequences(profile))
        work = pl.concat([none, *ops], how="vertical_relaxed")
        work = work.with_columns(
            step=step_at(profile, as_ints(work["start_ns"])),
            device=pl.lit(None, pl.Int64),
            is_collective=False,
        )
    work = work.select("slice", "step", "device", "dur_ns", "is_collective")
    return work.join(layer_members(profile), on="slice", how="anti", maintain_order="left")


def _names(profile: Profile, ids: pl.Series) -> pl.Series:
    """An Ascend kernel goes by its operator's type, which is shorter than its name."""
    rows = ids.to_frame("slice").with_columns(profile.slices["name"].gather(ids))
    types = profile.kernels.select("slice", "op_type").join(
        profile.collectives, on="slice", how="anti"
    )
    rows = rows.join(types, on="slice", how="left", maintain_order="left")
    return rows.select(name=pl.coalesce("op_type", task_names())).to_series()
