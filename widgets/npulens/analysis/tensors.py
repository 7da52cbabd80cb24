"""A kernel's operands, as the kernel table records them."""

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from npulens.graphs.dtypes import dtype_bits, dtype_name

# The columns of a kernel table that `tensors` takes: three for the inputs, three for the outputs.
OPERANDS = [
    f"{side}_{part}" for side in ("input", "output") for part in ("shapes", "dtypes", "formats")
]


class Tensor(NamedTuple):
    """The shape is the storage shape, padding included. A scalar or an absent input has none."""

    shape: Sequence[int]
    dtype: str | None
    bits: int | None
    format: str

    @property
    def elements(self) -> int:
        return math.prod(self.shape) if self.shape else 0

    @property
    def matrix_shape(self) -> Sequence[int]:
        """The shape with FRACTAL_NZ's blocking undone."""
        if not self.format.startswith("FRACTAL_NZ") or len(self.shape) < 4:
            return self.shape
        *batch, column_blocks, row_blocks, rows, columns = self.shape
        return [*batch, row_blocks * rows, column_blocks * columns]


def tensors(
    shapes: list[list[int]] | None, dtypes: list[str] | None, formats: list[str] | None
) -> list[Tensor]:
    """The three parallel lists as one."""
    found = []
    for shape, dtype, layout in zip_longest(shapes or [], dtypes or [], formats or []):
        found.append(Tensor(shape or [], *_short_name_and_bits(dtype), _word(layout)))
    return found


@cache
def _short_name_and_bits(spelling: str | None) -> tuple[str | None, int | None]:
    """Types that run at one speed share a name: UINT8 is int8, and each 8-bit float is fp8."""
    name = dtype_name(_word(spelling)) or ""
    if (bits := dtype_bits(name)) is None:
        return None, None
    if re.search("FLOAT|DOUBLE", name):
        return f"fp{bits}", bits
    return f"int{bits}" if "INT" in name else name.lower(), bits


def _word(text: str | None) -> str:
    return (text or "").partition(":")[0].strip().upper()


def total_bytes(operands: list[Tensor]) -> int | None:
    """None if a size is dynamic or a dtype is unknown."""
    stored = [tensor for tensor in operands if tensor.shape]
    if any(tensor.bits is None or min(tensor.shape) < 0 for tensor in stored):
        return None
    return sum(tensor.elements * (tensor.bits or 0) for tensor in stored) // 8
