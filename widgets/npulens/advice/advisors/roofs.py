"""Kernels that run far under the chip's roof."""

import polars as pl

from npulens.advice.attention_setup import attention_remedy
from npulens.advice.findings import device_occurrences, no_occurrences
from npulens.advice.roof_gaps import rated_kernels, roof_gaps
from npulens.advice.wording import sentences
from npulens.advice.workload import step_count, typical_step_ns, workload_of
from npulens.analysis.flops import COMMUNICATING
from npulens.analysis.pipes import describe_pipe
from npulens.chips.identify import identify
from npulens.model.profile import Profile

_FAR_UNDER = 0.4
_SHORTEST_NS = 50_000
_SHARE_OF_STEP = 0.01
# The vendor's advice: operands whose rows are a multiple of this load fastest.
_ROW_BYTES = 512
# A longer row makes the matmul library convert the operand, or load it in pieces.
_LONGEST_ROW = 65_535
_VECTOR_BLOCK, _SHORTEST_ROW = 16, 64
_ELEMENT_BYTES = {"fp32": 4, "hf32": 4, "fp16": 2, "bf16": 2}


def far_under_roof(profile: Profile, explained: pl.Series) -> pl.DataFrame:
    """One finding for each type of kernel, leaving out the slices that others have `explained`."""
    if not identify(profile).fitting:
        return no_occurrences()
    dur = pl.col("dur_ns")
    slow = rated_kernels(profile).filter(
        pl.col("roof_share") < _FAR_UNDER,
        dur.mean().over("group") >= _SHORTEST_NS,
        ~pl.col("slice").is_in(explained.implode()),
        ~pl.col("op_type").str.contains(COMMUNICATING),
    )
    floor_ns = typical_step_ns(profile) * step_count(profile) * _SHARE_OF_STEP
    slow = roof_gaps(profile, slow["slice"]).filter(dur.sum().over("op_type") >= floor_ns)
    is_training = workload_of(profile).is_training
    found = (
        device_occurrences(
            profile,
            kernels,
            advisor="under_roof",
            title=f"{op_type} runs far under its roof",
            advice=_advice(kernels, is_training=is_training),
            area="compute",
            is_estimate=True,
            assumption=f"They reach {kernels['target'][0]:.0%} of their roof. "
            "A yardstick of what is at stake, not a forecast.",
        )
        for (op_type,), kernels in slow.partition_by("op_type", as_dict=True).items()
    )
    return pl.concat([no_occurrences(), *found])


def _advice(kernels: pl.DataFrame, *, is_training: bool) -> str:
    costliest = kernels.sort(pl.col("dur_ns").sum().over("group"), "slice").row(-1, named=True)
    tensors = [shape for shape in costliest["input_shapes"] if shape]
    shapes = ([shape for shape in tensors if len(shape) > 1] or tensors)[:2] or [[1]]
    rate = (
        f"{costliest['tflops']:,.0f} TFLOPS"
        if costliest["bound"] == "compute"
        else f"{costliest['gb_per_s']:,.0f} GB/s"
    )
    assumed = costliest["assumption"] if costliest["bound"] == "compute" else None
    opening = (
        f"On {' and '.join('×'.join(map(str, shape)) for shape in shapes)} it reaches {rate}, "
        f"about {costliest['roof_share']:.0%} of its {costliest['bound']} roof"
        f"{f', if {assumed}' if assumed else ''}."
    )
    pipe = costliest["busiest_pipe"]
    busiest = pipe and f"Busiest, at {costliest['pipe_share']:.0%}, is {describe_pipe(pipe)}."
    remedy = _remedy(costliest["kind"], costliest["dtype"], shapes)
    if costliest["kind"] == "attention" and is_training:
        remedy = attention_remedy(costliest["input_shapes"], costliest["output_shapes"])
    if costliest["kind"] == "matmul" and costliest["bound"] == "memory":
        remedy = "It has too few rows to keep loads and arithmetic overlapped: use a larger batch."
    return sentences(opening, busiest, remedy)


def _remedy(kind: str, dtype: str, shapes: list[list[int]]) -> str:
    if kind == "attention":
        return "Batch more requests, and use a head size that is a multiple of 128."
    if kind == "convolution":
        return "Use channel counts that are multiples of 16, and a larger batch."
    if kind == "elementwise":
        width = shapes[0][-1]
        if width % _VECTOR_BLOCK or width < _SHORTEST_ROW:
            return f"Its last axis of {width:,} is short or unaligned: pad it, or put another last."
        return "The shapes are regular, so call it less often or fuse it with its neighbours."
    step = _ROW_BYTES // _ELEMENT_BYTES.get(dtype, 1)
    rows = sorted({shape[-1] for shape in shapes if shape[-1] > step}, reverse=True)
    remedies = [
        f"Pad {row:,} to {-(-row // step) * step:,}, so that a row is a multiple of 512 bytes."
        for row in rows[:1]
        if row % step
    ]
    if rows and rows[0] > _LONGEST_ROW:
        remedies.append(
            f"An axis of {rows[0]:,} is unusually long: time the product in pieces of at most "
            "65,536, as tensor parallelism would cut it."
        )
    return sentences(*remedies) or "Time it with the weight stored transposed, or a larger batch."
