"""Runs of kernels that one fused kernel replaces. This also serves graph mode and msprof."""

import numpy as np
import polars as pl

from npulens.advice.findings import no_occurrences, occurrences
from npulens.advice.fused_time import ONE_PASS, fused_kernels
from npulens.advice.kernel_kinds import op_type
from npulens.advice.patterns import parse_pattern
from npulens.advice.scan import OpText
from npulens.model.profile import Profile
from npulens.model.tables import as_ints, expand_ranges

_FUSABLE = {
    "LayerNorm": "Cast (LayerNorm | LayerNormV3 | LayerNormV4) Cast",
    "GatherElements": "Transpose Transpose (GatherElement | GatherElements) Transpose",
    "RotaryMul": "Mul @part (Neg @part | @part Neg) ConcatD Cast? Mul Add",
    "RMSNorm": "Cast? (Square | Pows) MemSet? (ReduceMean | ReduceMeanD) (Add | Adds) Rsqrt "
    "Cast* Mul Cast* Mul Cast?",
}
_GROUPS = {"part": "Slice | AsStrided"}
KERNEL_SEQUENCE = "kernel_sequence"


def kernel_sequences(profile: Profile) -> pl.DataFrame:
    if not profile.capture.is_ascend:
        return no_occurrences()
    kernels = profile.kernels.select("slice", "start_ns", "dur_ns", kind=op_type()).sort("slice")
    kernels = kernels.with_columns(profile.slices["track"].gather(kernels["slice"]))
    kinds = kernels["kind"].unique()
    kind_of_kernel = as_ints(kernels["kind"].cast(pl.Enum(kinds)).to_physical())
    new_streams = np.flatnonzero(np.diff(kernels["track"])) + 1
    text = OpText([(kind, None) for kind in kinds], kind_of_kernel, new_streams)

    def runs_of(fused: str, pattern: str) -> pl.DataFrame:
        run, member = expand_ranges(*text.find(parse_pattern(pattern, _GROUPS), through=()))
        members = kernels[member].with_columns(site=run)
        start = pl.col("start_ns")
        rows = members.group_by("site", maintain_order=True).agg(
            pl.col("track").first(),
            start.min(),
            dur_ns=(start + pl.col("dur_ns")).max() - start.min(),
            time_ns=pl.col("dur_ns").sum(),
            slices="slice",
            advice=pl.col("kind").str.join(" › ")
            + f" look like one {fused}. Call the fused operator, and drop casts around it.",
        )
        return occurrences(
            rows.join(fused_kernels(profile, members), on="site", how="left"),
            advisor=KERNEL_SEQUENCE,
            title=f"Kernels could be one {fused}",
            time_kind="device",
            area="compute",
            assumption=ONE_PASS,
        )

    return pl.concat(runs_of(fused, pattern) for fused, pattern in _FUSABLE.items())
