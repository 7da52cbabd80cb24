"""Each group of like kernels against the chip's compute and memory ceilings."""

import math
from collections.abc import Mapping
from dataclasses import fields
from numbers import Real
from typing import Any

import polars as pl

from npulens.analysis.flops import count_flops, updated_in_place
from npulens.analysis.pipes import pipe_measures
from npulens.analysis.scope import ProfileLike, as_profile
from npulens.analysis.tensors import OPERANDS, tensors, total_bytes
from npulens.chips.chip import Chip
from npulens.chips.figures import CubeFlops
from npulens.chips.identify import Identification, identify
from npulens.chips.lookup import ChipLike, as_chip
from npulens.chips.peaks import peaks
from npulens.errors import InputError
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile

_CEILINGS = (
    *(f"cube_{dtype.name}_tflops" for dtype in fields(CubeFlops)),
    *("vector_fp16_tflops", "vector_fp32_tflops", "gm_gb_per_s", "l2_gb_per_s"),
)
_MOST_FLOPS_PER_CYCLE = {"fp16": 8192, "bf16": 8192, "int8": 16384, "fp8": 16384}
# A roof or a pipe that is this full limits the kernel.
_FULL = 0.8
_PIPE_LIMITS = {"aic_mac": "compute", "aiv_vec": "compute"}
_PIPE_LIMITS |= {"aic_scalar": "scalar", "aiv_scalar": "scalar"}
_WORK = pl.Schema(
    {"kind": pl.String, "dtype": pl.String, "ceiling": pl.String}
    | {"flops": pl.Float64, "bytes": pl.Float64, "assumption": pl.String}
)


def roofline(
    profile: ProfileLike,
    *,
    chip: ChipLike | None = None,
    ceilings: Mapping[str, float] | None = None,
) -> pl.DataFrame:
    """One row per group of kernels with the same operator and operands, longest first.

    Kernels whose shapes do not give their work are left out: `time_share` sums to the share of
    kernel time covered. `chip` defaults to the likeliest one, and `ceilings` overrides its figures,
    as in `{"gm_gb_per_s": 1600, "cube_bf16_tflops": 300}`. `docs/roofline.md` lists the columns.
    """
    profile = as_profile(profile)
    _, limits = chosen_ceilings(profile, chip, ceilings)
    return under_ceilings(kernel_groups(profile), limits).with_columns(limit=_limit())


def _limit() -> pl.Expr:
    """One verdict from the roof and the pipe times. `js/platform/limit.ts` has the same rule."""
    bound, pipe = pl.col("bound"), pl.col("busiest_pipe")
    is_at_roof, is_full = pl.col("roof_share") >= _FULL, pl.col("pipe_share") >= _FULL
    work_of_pipe = pipe.replace_strict(_PIPE_LIMITS, default="transfer")
    return pl.coalesce(
        pl.when(is_at_roof, bound == "compute").then(bound),
        # An elementwise kernel's FLOPs are a lower bound, so its pipe may overrule its roof.
        pl.when(is_full, work_of_pipe != "transfer").then(work_of_pipe),
        pl.when(is_at_roof).then(bound),
        pl.when(is_full).then(work_of_pipe),
        pl.when(pipe.is_not_null()).then(pl.lit("latency")),
    )


def under_ceilings(groups: pl.DataFrame, limits: Mapping[str, float]) -> pl.DataFrame:
    """Rows of `kernel_groups` with their `peak_tflops`, `bound` and `roof_share`."""
    peak = pl.col("ceiling").replace_strict(limits, default=None, return_dtype=pl.Float64)
    memory_roof = pl.col("intensity") * pl.lit(limits.get("gm_gb_per_s"), pl.Float64) / 1000
    is_memory_bound = memory_roof < peak
    return groups.with_columns(
        peak_tflops=peak,
        bound=is_memory_bound.replace_strict({True: "memory", False: "compute"}, default=None),
        roof_share=pl.col("tflops")
        / pl.when(is_memory_bound).then(memory_roof).when(~is_memory_bound).then(peak),
    )


def chosen_ceilings(
    profile: Profile, chip: ChipLike | None, overrides: Mapping[str, float] | None
) -> tuple[Chip | None, dict[str, float]]:
    """The chip given, else the likeliest, and its ceilings with the overrides applied."""
    found = identify(profile)
    chosen = as_chip(found.likeliest if chip is None else chip)
    own = profile_ceilings(chosen, found) if chosen else {}
    return chosen, own | checked_ceilings(overrides or {})


def profile_ceilings(chip: Chip, found: Identification) -> dict[str, float]:
    """A chip's peaks, at the profile's clock if this may be the chip that ran it."""
    return peaks(chip, found.clock_mhz if found.allows(chip) else None)


def checked_ceilings(ceilings: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(ceilings, Mapping):
        raise InputError(f"ceilings is a dict such as {{'gm_gb_per_s': 1600}}, not {ceilings!r}.")
    for name, value in ceilings.items():
        if name not in _CEILINGS:
            raise InputError(f"No ceiling is named {name!r}. Choose from: {', '.join(_CEILINGS)}.")
        if not (isinstance(value, Real) and 0 < value < math.inf):
            raise InputError(f"The ceiling {name} must be a positive number, not {value!r}.")
    return {name: float(value) for name, value in ceilings.items()}


@once_per_profile
def kernel_groups(profile: Profile) -> pl.DataFrame:
    """The columns of `roofline` that do not depend on the chip."""
    kernels = profile.kernels
    pipes = pipe_measures(kernels)
    is_hf32 = (
        pl.col("hf32_eligible") == "YES" if "hf32_eligible" in kernels else pl.lit(None, pl.Boolean)
    )
    groups = (
        kernels.with_columns(is_hf32=is_hf32)
        .filter(
            pl.col("input_shapes").is_not_null(),
            pl.col("dur_ns") > 0,
            pl.col("core").ne_missing("AI_CPU"),
        )
        .group_by("op_type", *OPERANDS, "is_hf32")
        .agg(
            *(busy.sum().alias(pipe) for pipe, (busy, _) in pipes.items()),
            *(core.sum().alias(f"{pipe}_core") for pipe, (_, core) in pipes.items()),
            slices=pl.col("slice").sort_by("dur_ns", "slice", descending=[True, False]),
            kernels=pl.len().cast(pl.Int64),
            dur_ns=pl.col("dur_ns").sum(),
            cycles=pl.mean("aic_total_cycles")
            if "aic_total_cycles" in kernels
            else pl.lit(None, pl.Float64),
        )
    )
    # The rules branch on each operator's layout, and there is one row per shape, not per kernel.
    work = [_work(*row) for row in groups.select("op_type", "is_hf32", *OPERANDS).iter_rows()]
    each_ns = pl.col("dur_ns") / pl.col("kernels")
    return (
        groups.hstack(pl.DataFrame(work, _WORK, orient="row"))
        .drop_nulls("flops")
        .filter(~_is_refuted())
        .select(
            *("op_type", "kind", "dtype", "input_shapes", "output_shapes", "kernels", "dur_ns"),
            (pl.col("dur_ns") / kernels["dur_ns"].sum()).alias("time_share"),
            *("flops", "bytes", "assumption"),
            (pl.col("flops") / pl.col("bytes")).alias("intensity"),
            (pl.col("flops") / each_ns / 1000).alias("tflops"),
            (pl.col("bytes") / each_ns).alias("gb_per_s"),
            *_busiest(list(pipes)),
            *("slices", "ceiling"),
        )
        .sort(-pl.col("dur_ns"), pl.col("slices").list.first())
    )


def _is_refuted() -> pl.Expr:
    """Buffers for experts' tokens may be mostly empty, and then the cycles show far less work."""
    per_cycle = pl.col("dtype").replace_strict(_MOST_FLOPS_PER_CYCLE, default=None)
    is_too_many = pl.col("flops") > pl.col("cycles") * per_cycle
    return (pl.col("op_type").str.starts_with("Grouped") & is_too_many).fill_null(False)


def _work(op_type: str | None, is_hf32: bool | None, *operands: Any) -> tuple[object, ...]:
    inputs, outputs = tensors(*operands[:3]), tensors(*operands[3:])
    outputs = outputs or updated_in_place(op_type or "", inputs)
    size = total_bytes(inputs + outputs)
    work = count_flops(op_type or "", inputs, outputs) if size else None
    if not work or not work.flops:
        return (None,) * len(_WORK)
    dtype, assumptions = work.operand.dtype, [work.assumption]
    if work.kind == "elementwise":
        ceiling = "vector_fp32" if (work.operand.bits or 0) > 16 else "vector_fp16"
    else:
        if dtype == "fp32" and is_hf32 is None:
            # Older databases have no such column. torch_npu allows HF32 in convolutions only.
            is_hf32 = work.kind == "convolution"
            assumptions.append(f"HF32 is {'on' if is_hf32 else 'off'}, as by default")
        dtype = "hf32" if is_hf32 and dtype == "fp32" else dtype
        ceiling = f"cube_{dtype}"
    assumption = ", and ".join(filter(None, assumptions)) or None
    return work.kind, dtype, f"{ceiling}_tflops", work.flops, size, assumption


def _busiest(pipes: list[str]) -> list[pl.Expr]:
    """The pipe with the most busy time, and the share of its cores' time that this is."""
    most_ns = pl.max_horizontal(pl.lit(0.0), *pipes)

    def of_busiest(values: list[pl.Expr], dtype: type[pl.DataType]) -> pl.Expr:
        wins = (
            pl.when(pl.col(p) == most_ns, most_ns > 0).then(v)
            for p, v in zip(pipes, values, strict=True)
        )
        return pl.coalesce(*wins, pl.lit(None, dtype))

    return [
        of_busiest([pl.lit(pipe) for pipe in pipes], pl.String).alias("busiest_pipe"),
        of_busiest([pl.col(pipe) / pl.col(f"{pipe}_core") for pipe in pipes], pl.Float64).alias(
            "pipe_share"
        ),
    ]
