"""The model's arithmetic against the chip's peak, for each step or each run of a layer."""

from collections.abc import Mapping
from typing import Literal

import polars as pl

from npulens.analysis.breakdown import breakdown
from npulens.analysis.layers import layer_runs
from npulens.analysis.roofline import chosen_ceilings, kernel_groups
from npulens.analysis.scope import ProfileLike, as_profile
from npulens.chips.lookup import ChipLike
from npulens.errors import InputError
from npulens.model.layers.finder import layers_of
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.step_kinds import kind_of_steps
from npulens.model.work_steps import device_work

_FLOPS, _DURATION = pl.col("flops"), pl.col("dur_ns")


def utilisation(
    profile: ProfileLike,
    *,
    by: Literal["step", "layer"] = "step",
    chip: ChipLike | None = None,
    ceilings: Mapping[str, float] | None = None,
) -> pl.DataFrame:
    """Model FLOPs utilisation: a row for each step and device, or for each row of `layers`.

    Columns after those that name the row: dur_ns, flops (of matmuls, attention and convolutions),
    tflops, utilisation (the share of `dur_ns` that these FLOPs need at the chip's peak), and
    known_share (of kernel time, that whose FLOPs are known). A step does not count recomputed
    layers. Without shapes or a chip, figures are null. `chip` and `ceilings` are as for `roofline`.
    """
    profile = as_profile(profile)
    if by not in ("step", "layer"):
        raise InputError(f"by is 'step' or 'layer', not {by!r}.")
    kernels = kernel_flops(profile)
    if by == "step":
        keys, rows = ["step", "device"], device_steps(profile)
        kernels = without_recomputation(kernels)
    else:
        keys = ["run"]
        rows = layer_runs(profile).select("step", "phase", "layer", "start_ns", "dur_ns", "run")
    totals = kernels.group_by(keys).agg(**totalled(chosen_ceilings(profile, chip, ceilings)[1]))
    length = pl.when(_DURATION > 0).then(_DURATION)
    return rows.join(totals, on=keys, how="left", nulls_equal=True, maintain_order="left").select(
        *rows.drop("run", strict=False).columns,
        "flops",
        tflops=_FLOPS / length / 1000,
        utilisation=pl.col("ideal_ns") / length,
        known_share="known_share",
    )


def device_steps(profile: Profile) -> pl.DataFrame:
    """Columns: step, kind, device, and dur_ns on that device."""
    rows = breakdown(profile)
    rows = rows.drop_nulls("step") if profile.steps.height else rows
    return rows.select("step", kind_of_steps(profile, rows["step"]), "device", "dur_ns")


def without_recomputation(kernels: pl.DataFrame) -> pl.DataFrame:
    return kernels.with_columns(_FLOPS * ~pl.col("is_recomputed").fill_null(False))


def totalled(peaks: Mapping[str, float]) -> dict[str, pl.Expr]:
    """Over rows of `kernel_flops`. One kernel with no peak makes the ideal time unknown."""
    peak = pl.col("ceiling").replace_strict(peaks, default=None, return_dtype=pl.Float64)
    ideal_ns = (_FLOPS / peak / 1000).filter(_FLOPS > 0)
    has_flops = _FLOPS.sum() > 0
    return {
        "flops": pl.when(has_flops).then(_FLOPS.sum()),
        "ideal_ns": pl.when(has_flops & ~ideal_ns.has_nulls()).then(ideal_ns.sum()),
        "known_share": known_share(),
    }


def known_share() -> pl.Expr:
    """Over rows of `kernel_flops`: the share of their time whose FLOPs are known."""
    return (_DURATION.filter(_FLOPS.is_not_null()).sum() / _DURATION.sum()).fill_nan(None)


@once_per_profile
def kernel_flops(profile: Profile) -> pl.DataFrame:
    """Each computing kernel's step, device, run, is_recomputed, dur_ns, flops and `ceiling`.

    Element-wise work is known, but is no part of model FLOPs, so it counts as 0.
    """
    found = layers_of(profile)
    work = kernel_groups(profile).select(
        "ceiling", flops=_FLOPS * (pl.col("kind") != "elementwise"), slice="slices"
    )
    return (
        device_work(profile)
        .filter(~pl.col("is_collective"))
        .select("slice", "step", "device", "dur_ns")
        .join(work.explode("slice", empty_as_null=False), on="slice", how="left")
        .join(found.members.select("slice", "run"), on="slice", how="left")
        .join(found.runs.select("run", "is_recomputed"), on="run", how="left")
    )
