"""Operators that fall back to the AI CPU."""

import polars as pl

from npulens.advice.findings import device_occurrences
from npulens.advice.kernel_kinds import op_type
from npulens.model.profile import Profile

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


def aicpu_operators(profile: Profile) -> pl.DataFrame:
    lowered = op_type().str.to_lowercase()
    allowed = lowered.replace_strict(_AI_CORE_DTYPES, default=_USUAL_DTYPES)

    def unusual(column: str) -> pl.Expr:
        spelt = pl.element().str.to_lowercase().str.strip_prefix("dt_")
        given = pl.col(column).list.eval(spelt.filter(~spelt.is_in(["", "undefined"])))
        return given.list.set_difference(allowed)

    inputs, outputs = unusual("input_dtypes"), unusual("output_dtypes")
    advice = (
        pl.when(lowered.is_in(_INDEXING))
        .then(pl.lit("Index with index_select, gather or scatter, and mask with where."))
        .when((inputs.list.len() > 0) & (outputs.list.len() > 0))
        .then(pl.format("The AI Cores do not take {} here. Cast it.", inputs.list.join(", ")))
        .when(pl.col("dur_ns") >= _SLOW_AICPU_NS)
        .then(pl.lit("It took 20 µs or more. Try another dtype, or an equivalent operator."))
    )
    rows = (
        profile.kernels.filter(core="AI_CPU")
        .join(profile.collectives, on="slice", how="anti")
        .with_columns(
            title=pl.format("{} runs on the AI CPU", op_type()),
            advice="The AI CPU is the fallback for what the AI Cores cannot run. " + advice,
            new_ns=0,
        )
        .drop_nulls("advice")
    )
    return device_occurrences(
        profile,
        rows,
        advisor="aicpu_operator",
        area="compute",
        assumption="Its replacement on the AI Cores takes no time. An upper bound.",
    )
