"""What a Split, Concat or Slice moves in memory, judged from its shapes alone."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from npulens.graphs.dtypes import dtype_bytes, is_packed
from npulens.graphs.model import Tensor
from npulens.graphs.passes.reduce_merge import ALIGNMENT_BYTES
from npulens.graphs.sizes import Shape, Size, provably_equal, shape_text

CONCAT_TYPES = {"Concat", "ConcatD", "ConcatV2", "ConcatV2D"}
SPLIT_TYPES = {"Split", "SplitD", "SplitV", "SplitVD"}
SLICE_TYPES = {"Slice", "SliceD"}
_UNDECIDED_TYPES = {
    **dict.fromkeys(
        ("StridedSlice", "StridedSliceD", "StridedSliceV2", "StridedSliceV3"),
        "it may skip elements, which the shapes do not show",
    ),
    **dict.fromkeys(
        ("Pack", "Unpack"),
        "it adds or removes an axis, which is not modelled",
    ),
}
COPY_TYPES = CONCAT_TYPES | SPLIT_TYPES | SLICE_TYPES | set(_UNDECIDED_TYPES)
_MOST_LISTED = 4


class DiffDim(NamedTuple):
    dim: int
    # Every earlier size is 1, so each part is one contiguous range.
    is_first: bool


class Copy(NamedTuple):
    outcome: Literal["could be a view", "unaligned", "strided", "undecided", "sizes only"]
    reason: str


def resolve_diff_dim(source: Shape | None, result: Shape | None) -> DiffDim | str:
    """The first axis on which input 0 and output 0 are not provably equal, or why it is unknown."""
    if source is None or result is None:
        return "a shape is not recorded"
    if len(source) != len(result):
        return f"{shape_text(source)} and {shape_text(result)} differ in their number of axes"
    for dim, (before, after) in enumerate(zip(source, result, strict=True)):
        if before is None or after is None:
            return f"the size of axis {dim} is unknown"
        if not provably_equal(before, after):
            return DiffDim(dim, all(size == 1 for size in source[:dim]))
    return DiffDim(0, True)


def data_operands(op_type: str, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """The inputs without the axes, sizes and offsets that GE and TensorFlow pass as tensors."""
    if op_type == "ConcatV2":
        return inputs[:-1]
    # ONNX and the auto-fuser use these two names without a leading axis.
    if op_type in ("Concat", "Split") and len(inputs) > 1 and _is_axis(inputs[0], inputs[1]):
        inputs = inputs[1:]
    return inputs if op_type in CONCAT_TYPES else inputs[:1]


def _is_axis(first: Tensor, second: Tensor) -> bool:
    return first.shape == () or (first.shape == (1,) and len(second.shape or ()) > 1)


def judge_copy(op_type: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Copy:
    data = data_operands(op_type, inputs)
    axis = _moved_axis(op_type, data, outputs)
    if isinstance(axis, str):
        return Copy("undecided", f"Undecided, because {axis}.")
    parts: list[tuple[Size, ...]] = [
        part.shape or () for part in (data if op_type in CONCAT_TYPES else outputs)
    ]
    outer = math.prod(parts[0][:axis])
    if outer == 1:
        remedy = (
            "Let the producers write into parts of one buffer, and this copy can go"
            if op_type in CONCAT_TYPES
            else "Use a view of the input, and this copy can go"
        )
        return Copy(
            "could be a view",
            f"Each part is one unbroken range of memory. {remedy}. "
            "Its time is an upper bound on the gain.",
        )
    element_bytes = dtype_bytes(data[0].dtype)
    pieces = f"axis {axis} is not outermost, so each part is copied as {_grouped(outer)} blocks"
    change = f"Lay the tensor out with axis {axis} first, or " + (
        "let the next op take the parts one by one."
        if op_type in CONCAT_TYPES
        else "compute each part on its own, for example by splitting the weights before it."
    )
    if element_bytes is None or any(None in part[axis:] for part in parts):
        return Copy("strided", f"Not removable, because {pieces}. {change}")
    blocks = list(dict.fromkeys(math.prod(part[axis:]) * element_bytes for part in parts))
    more = ["…"] if len(blocks) > _MOST_LISTED else []
    sizes = " or ".join([*map(_grouped, blocks[:_MOST_LISTED]), *more])
    is_unaligned = any(isinstance(block, int) and block % ALIGNMENT_BYTES for block in blocks)
    fault = (
        f" Blocks that are not a multiple of {ALIGNMENT_BYTES} bytes move slowly." * is_unaligned
    )
    return Copy(
        "unaligned" if is_unaligned else "strided",
        f"Not removable, because {pieces} of {sizes} bytes.{fault} {change}",
    )


def _moved_axis(op_type: str, data: Sequence[Tensor], outputs: Sequence[Tensor]) -> int | str:
    """The axis from which each part is contiguous, or why that cannot be told."""
    if op_type in _UNDECIDED_TYPES:
        return _UNDECIDED_TYPES[op_type]
    if not data or not outputs or data[0].shape == ():
        return "its tensors are not recorded"
    if is_packed(data[0].layout):
        return f"its input is stored in tiles (format {data[0].layout}), which hides its axes"
    source, result = data[0].shape, outputs[0].shape
    if op_type not in SLICE_TYPES or source is None or result is None:
        found = resolve_diff_dim(source, result)
        if any(tensor.shape is None for tensor in (*data, *outputs)):
            return "a shape is not recorded"
        return found if isinstance(found, str) else found.dim
    if None in result:
        return f"its output's shape {shape_text(result)} is not fully known"
    # A slice can cut several axes, and the innermost of them decides.
    found = resolve_diff_dim(source[::-1], result[::-1])
    if isinstance(found, str):
        return "its input's shape is not fully known, or has another number of axes"
    return 0 if source == result else len(source) - 1 - found.dim


def _grouped(size: Size) -> str:
    return f"{size:,}" if isinstance(size, int) else str(size)
