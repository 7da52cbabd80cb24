"""Kernels whose shapes make them pad or copy more than they need, judged as the passes would."""

from collections.abc import Callable
from itertools import zip_longest

import polars as pl

from npulens.advice.findings import occurrences
from npulens.advice.written_kernels import JOINING_OPS, REDUCING_OPS, is_written
from npulens.graphs.dtypes import dtype_name
from npulens.graphs.model import Tensor
from npulens.graphs.passes.copies import CONCAT_TYPES, COPY_TYPES, data_operands, judge_copy
from npulens.graphs.passes.reduce_block import in_words
from npulens.graphs.passes.reduce_nodes import REDUCE_TYPES, possible_blocks
from npulens.graphs.sizes import as_shape, shape_text
from npulens.model.profile import Profile

_SIGNATURE = ["op_type", "input_shapes", "input_dtypes", "input_formats", "output_shapes"]
_ESTIMATE = "This is an estimate from shapes: a prebuilt kernel may tile in its own way."

# The title and advice for an op type with its inputs and outputs, or None if it is fine.
_Judge = Callable[[str, list[Tensor], list[Tensor]], tuple[str, str] | None]


def padded_reduces(profile: Profile) -> pl.DataFrame:
    """Reduces whose merged block is largely padding, or must be loaded in another order."""
    is_reduce = pl.col("op_type").cast(pl.String).str.contains(REDUCE_TYPES)
    return _judged(profile, is_reduce, pl.lit(REDUCING_OPS), _judge_reduce, "reduce_layout")


def avoidable_copies(profile: Profile) -> pl.DataFrame:
    """Splits, Slices and Concats that could be views, or that move unaligned blocks."""
    op_type = pl.col("op_type")
    by_ops = pl.when(op_type.is_in(CONCAT_TYPES)).then(pl.lit(JOINING_OPS))
    return _judged(profile, op_type.is_in(COPY_TYPES), by_ops, _judge_copy, "split_concat")


def _judge_reduce(
    op_type: str, inputs: list[Tensor], outputs: list[Tensor]
) -> tuple[str, str] | None:
    blocks = possible_blocks(inputs[0], outputs[0].shape, None)
    if isinstance(blocks, str) or not any(b.is_wasteful or b.is_reordered for b in blocks):
        return None
    worst = max(blocks, key=lambda block: block.waste or 0)
    is_ambiguous = len(blocks) > 1
    if worst.is_wasteful:
        fault = f"{'may waste' if is_ambiguous else 'wastes'} {worst.waste:.0%} on padding"
    else:
        fault = f"{'may need' if is_ambiguous else 'needs'} a reordered load"
    readings = list(map(in_words, blocks))
    opening = ["The axes are not recorded, and each of these fits."] if is_ambiguous else []
    title = f"{_subject(op_type, inputs[:1], outputs[:1])} {fault}"
    return title, " ".join([*opening, *readings, _ESTIMATE])


def _judge_copy(
    op_type: str, inputs: list[Tensor], outputs: list[Tensor]
) -> tuple[str, str] | None:
    outcome, reason = judge_copy(op_type, inputs, outputs)
    faults = {"could be a view": "could be a view", "unaligned": "moves unaligned blocks"}
    if outcome not in faults:
        return None
    subject = _subject(op_type, list(data_operands(op_type, inputs)), outputs)
    return f"{subject} {faults[outcome]}", f"{reason} {_ESTIMATE}"


def _subject(op_type: str, inputs: list[Tensor], outputs: list[Tensor]) -> str:
    def listed(tensors: list[Tensor]) -> str:
        shapes = [shape_text(tensor.shape or ()) for tensor in tensors]
        return " ".join(shapes) if len(shapes) <= 3 else f"{shapes[0]} and {len(shapes) - 1} more"

    return f"{op_type} {listed(inputs)} → {listed(outputs)}"


def _judged(
    profile: Profile, is_wanted: pl.Expr, by_ops: pl.Expr, judge: _Judge, advisor: str
) -> pl.DataFrame:
    """Each distinct signature is judged once, however many kernels share it."""
    has_shapes = (pl.col("input_shapes").list.len() > 0) & pl.col("output_shapes").is_not_null()
    kernels = profile.kernels.filter(is_wanted & has_shapes)
    groups = (
        kernels.filter(is_written(profile, kernels, by_ops))
        .group_by(_SIGNATURE)
        .agg("slice", "start_ns", "dur_ns")
    )
    verdicts = []
    for op_type, shapes, dtypes, layouts, output_shapes in groups.select(_SIGNATURE).iter_rows():
        inputs = [
            Tensor(as_shape(shape or ()), dtype_name(dtype or ""), layout)
            for shape, dtype, layout in zip_longest(shapes, dtypes or (), layouts or ())
        ]
        outputs = [Tensor(as_shape(shape or ())) for shape in output_shapes or [()]]
        verdicts.append(judge(op_type, inputs, outputs) or (None, None))
    texts = pl.DataFrame(verdicts, {"title": pl.String, "advice": pl.String}, orient="row")
    found = (
        groups.hstack(texts)
        .drop_nulls("title")
        .explode("slice", "start_ns", "dur_ns", empty_as_null=False)
    )
    rows = found.with_columns(
        time_ns="dur_ns",
        track=profile.slices["track"].gather(found["slice"]),
        slices=pl.concat_list("slice"),
    )
    return occurrences(rows, advisor=advisor, time_kind="device", is_estimate=True)
