"""A kernel's operands, as the kernel table records them."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

# By the profiler's spelling: the usual name, and the bits of an element.
_DTYPES = {
    "FLOAT": ("fp32", 32),
    "FLOAT32": ("fp32", 32),
    "FLOAT16": ("fp16", 16),
    "BF16": ("bf16", 16),
    "BFLOAT16": ("bf16", 16),
    "DOUBLE": ("fp64", 64),
    "BOOL": ("bool", 8),
    "COMPLEX64": ("complex64", 64),
}
_DTYPES |= dict.fromkeys(("HIFLOAT8", "FLOAT8_E4M3FN", "FLOAT8_E5M2", "FLOAT8_E8M0"), ("fp8", 8))
_DTYPES |= dict.fromkeys(("FLOAT4_E2M1", "FLOAT4_E1M2"), ("fp4", 4))
_DTYPES |= {
    f"{sign}INT{bits}": (f"int{bits}", bits) for sign in ("", "U") for bits in (1, 4, 8, 16, 32, 64)
}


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
        name, bits = _DTYPES.get(_word(dtype), (None, None))
        found.append(Tensor(shape or [], name, bits, _word(layout)))
    return found


def _word(text: str | None) -> str:
    return (text or "").partition(":")[0].strip().upper()


def total_bytes(operands: list[Tensor]) -> int | None:
    """None if a size is dynamic or a dtype is unknown."""
    stored = [tensor for tensor in operands if tensor.shape]
    if any(tensor.bits is None or min(tensor.shape) < 0 for tensor in stored):
        return None
    return sum(tensor.elements * (tensor.bits or 0) for tensor in stored) // 8
