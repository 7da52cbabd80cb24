"""How the code generator merges a tile's axes into the 2-D block that a reduce instruction takes.

A source stride of 0 marks an axis of size 1 or a broadcast, and a destination stride of 0 a
reduced axis. Sizes and strides count elements, as integers, sympy expressions or their text.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from numbers import Real
from typing import Literal

from npulens.errors import InputError
from npulens.graphs.sizes import Size, as_shape, round_up

ALIGNMENT_BYTES = 32


@dataclass(frozen=True)
class ReducePlan:
    """Which axes go where. The last live axis is in neither list, and unused fields are 0."""

    is_all_axis_reduce: bool
    first_axis_indices: tuple[int, ...]
    last_axis_indices: tuple[int, ...] = ()
    align_last_axis: bool = False
    aligned_axis_index: int = 0
    use_last_non_zero_stride: bool = False
    use_zero_stride: bool = False
    last_non_zero_stride_index: int = 0


@dataclass(frozen=True)
class ReduceParams:
    """The arguments of the generated reduce call. `merged_dims` is None where it is invalid."""

    reduce_type: str
    pattern: Literal["AR", "RA"]
    merge_mode: Literal["Copy", "None"]
    merge_size: Size
    merge_times: Size
    merged_dims: tuple[Size, Size] | None
    is_reuse_source: bool


def merged_reduce_plan(
    src_strides: Sequence[Size], dst_strides: Sequence[Size]
) -> ReducePlan | None:
    """The plan, which depends only on which strides are 0. None if it is invalid."""
    source, destination = _known(src_strides), _known(dst_strides)
    if len(source) != len(destination):
        return None
    is_reduced = [stride == 0 for stride in destination]
    live = [axis for axis, stride in enumerate(source) if stride != 0 or not is_reduced[axis]]
    if not live:
        return None
    *outer, innermost = live
    first = tuple(takewhile(lambda axis: is_reduced[axis] == is_reduced[outer[0]], outer))
    last = tuple(outer[len(first) :])
    if not last:
        return ReducePlan(
            all(is_reduced), first, align_last_axis=True, aligned_axis_index=innermost
        )
    strided = max((axis for axis in last if source[axis] != 0), default=-1)
    return ReducePlan(
        all(is_reduced),
        first,
        last,
        use_last_non_zero_stride=True,
        use_zero_stride=strided < 0,
        last_non_zero_stride_index=strided,
    )


def merged_reduce_shape(
    repeats: Sequence[Size],
    src_strides: Sequence[Size],
    dst_strides: Sequence[Size],
    dtype_size: int,
) -> tuple[Size, Size] | None:
    """The block `(first, last)` in elements, padding included. None if the input is invalid."""
    sizes = _known(repeats)
    plan = merged_reduce_plan(src_strides, dst_strides)
    if plan is None or len(sizes) != len(src_strides) or not _fits_block(dtype_size):
        return None
    first = math.prod(sizes[axis] for axis in plan.first_axis_indices)
    if plan.align_last_axis:
        row = round_up(sizes[plan.aligned_axis_index], ALIGNMENT_BYTES // int(dtype_size))
        return (1, first * row) if plan.is_all_axis_reduce else (first, row)
    stride = 0 if plan.use_zero_stride else _known(src_strides)[plan.last_non_zero_stride_index]
    return first, math.prod(sizes[axis] for axis in plan.last_axis_indices) * stride


def reduce_params(
    input_repeats: Sequence[Size],
    input_strides: Sequence[Size],
    output_dims: Sequence[Size],
    output_strides: Sequence[Size],
    dtype_size: int,
    *,
    pattern: Literal["AR", "RA"],
    multi_reduce: bool = False,
    merge_times: Size | None = None,
    reduce_type: str = "sum",
    is_reuse_source: bool = False,
) -> ReduceParams:
    """The parameters for one tile. Input that the compiler would reject raises `InputError`.

    `multi_reduce` means that a loop of `merge_times` turns runs over a reduced axis of the tile.
    """
    rank, output = len(_known(input_repeats)), _known(output_dims)
    demands = {
        "one input stride for each of at least one size": 0 < rank == len(_known(input_strides)),
        "output dims and strides": output and _known(output_strides),
        f"a dtype size from 1 to {ALIGNMENT_BYTES} bytes": _fits_block(dtype_size),
        "the pattern 'AR' or 'RA'": pattern in ("AR", "RA"),
        "merge_times, since it is a multi-reduce": not multi_reduce or merge_times is not None,
    }
    if unmet := [demand for demand, is_met in demands.items() if not is_met]:
        raise InputError(f"This reduce needs {' and '.join(unmet)}.")
    return ReduceParams(
        reduce_type,
        pattern,
        merge_mode="Copy" if multi_reduce else "None",
        merge_size=math.prod(output),
        merge_times=_known([merge_times])[0] if multi_reduce else 1,
        merged_dims=merged_reduce_shape(input_repeats, input_strides, output_strides, dtype_size),
        is_reuse_source=is_reuse_source,
    )


def _fits_block(dtype_size: int) -> bool:
    if not isinstance(dtype_size, Real):
        raise InputError(f"dtype_size is the bytes of an element, such as 2, not {dtype_size!r}.")
    return 1 <= dtype_size <= ALIGNMENT_BYTES


def _known(values: Sequence[Size]) -> tuple[Size, ...]:
    sizes = as_shape(values)
    if None in sizes:
        raise InputError(f"{list(values)} has an unknown size. Write it as a symbol, such as 's0'.")
    return sizes
