"""Advisors that need only the device's kernels, so they also serve graph mode and msprof."""

import numpy as np
import polars as pl

from npulens.advice.findings import occurrences
from npulens.advice.patterns import parse_pattern
from npulens.advice.scan import OpText
from npulens.model.profile import Profile
from npulens.model.tables import as_ints, expand_ranges

_SLOW_AICPU_NS = 20_000
_INDEXING = ["index", "indexput", "indexputv2", "nonzero"]
_COMMON = ["float", "float32", "float16", "bool", "int32", "uint8"]
_BASE = [*_COMMON, "uint32", "int64", "uint64", "bf16"]
# The dtypes that an AI Core takes, by op type. An absent optional input has no dtype.
_AI_CORE_DTYPES = {
    "cast": _BASE,
    "mul": [*_BASE, "int8"],
    "tensorequal": [*_COMMON, "int8"],
    "equal": [*_COMMON, "int8", "int64"],
}
_USUAL_DTYPES = [*_BASE, "int8", "int16", "uint16"]

_FUSABLE = {
    "LayerNorm": "Cast (LayerNorm | LayerNormV3 | LayerNormV4) Cast",
    "GatherElements": "Transpose Transpose (GatherElement | GatherElements) Transpose",
    "RotaryMul": "Mul @part (Neg @part | @part Neg) ConcatD Cast? Mul Add",
    "RMSNorm": "Cast? (Square | Pows) MemSet? (ReduceMean | ReduceMeanD) (Add | Adds) Rsqrt "
    "Cast* Mul Cast* Mul Cast?",
}
_GROUPS = {"part": "Slice | AsStrided"}
KERNEL_SEQUENCE = "kernel_sequence"


def aicpu_operators(profile: Profile) -> pl.DataFrame:
    op_type = _op_type().str.to_lowercase()
    allowed = op_type.replace_strict(_AI_CORE_DTYPES, default=_USUAL_DTYPES)

    def unusual(column: str) -> pl.Expr:
        spelt = pl.element().str.to_lowercase().str.strip_prefix("dt_")
        given = pl.col(column).list.eval(spelt.filter(~spelt.is_in(["", "undefined"])))
        return given.list.set_difference(allowed)

    inputs, outputs = unusual("input_dtypes"), unusual("output_dtypes")
    advice = (
        pl.when(op_type.is_in(_INDEXING))
        .then(pl.lit("Index with index_select, gather or scatter, and mask with where."))
        .when((inputs.list.len() > 0) & (outputs.list.len() > 0))
        .then(pl.format("The AI Cores do not take {} here. Cast it.", inputs.list.join(", ")))
        .when(pl.col("dur_ns") >= _SLOW_AICPU_NS)
        .then(pl.lit("It took 20 µs or more. Try another dtype, or an equivalent operator."))
    )
    rows = (
        _kernels(profile, pl.col("core") == "AI_CPU")
        .with_columns(
            title=pl.format("{} runs on the AI CPU", _op_type()),
            advice="The AI CPU is the fallback for what the AI Cores cannot run. " + advice,
            time_ns="dur_ns",
            slices=pl.concat_list("slice"),
        )
        .drop_nulls("advice")
    )
    return occurrences(rows, advisor="aicpu_operator", time_kind="device")


def kernel_sequences(profile: Profile) -> pl.DataFrame:
    kernels = _kernels(profile, pl.lit(profile.capture.is_ascend)).sort("slice")
    op_types = kernels.select(_op_type()).to_series()
    kinds = op_types.unique()
    kind_of_kernel = as_ints(op_types.cast(pl.Enum(kinds)).to_physical())
    new_streams = np.flatnonzero(np.diff(kernels["track"])) + 1
    text = OpText([(kind, None) for kind in kinds], kind_of_kernel, new_streams)

    def runs_of(fused: str, pattern: str) -> pl.DataFrame:
        run, member = expand_ranges(*text.find(parse_pattern(pattern, _GROUPS), through=()))
        start = pl.col("start_ns")
        rows = (
            kernels.select("track", "slice", "start_ns", "dur_ns", kind=op_types)[member]
            .group_by(pl.Series("run", run), maintain_order=True)
            .agg(
                pl.col("track").first(),
                start.min(),
                dur_ns=(start + pl.col("dur_ns")).max() - start.min(),
                time_ns=pl.col("dur_ns").sum(),
                slices="slice",
                advice=pl.col("kind").str.join(" › ")
                + f" look like one {fused}. Call the fused operator, and drop casts around it.",
            )
        )
        title = f"Kernels could be one {fused}"
        return occurrences(rows, advisor=KERNEL_SEQUENCE, title=title, time_kind="device")

    return pl.concat(runs_of(fused, pattern) for fused, pattern in _FUSABLE.items())


def _kernels(profile: Profile, is_wanted: pl.Expr) -> pl.DataFrame:
    kernels = profile.kernels.filter(is_wanted).select(
        "slice", "name", "op_type", "start_ns", "dur_ns", "input_dtypes", "output_dtypes"
    )
    return kernels.with_columns(profile.slices["track"].gather(kernels["slice"]))


def _op_type() -> pl.Expr:
    """Without a kernel table, names such as `aclnnCast_CastAiCpu_Cast` still end in the type."""
    return pl.coalesce(
        "op_type", pl.col("name").str.extract(r"^aclnn.*_(\w+)$"), "name", pl.lit("")
    )
