"""The contents of constant tensors."""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Element: TypeAlias = Any

# More than any list of axes or sizes. Longer constants are weights.
MOST_VALUES = 256
# Of a weight, only this many values are kept.
MOST_KEPT_VALUES = 10_000
_NUMPY_TYPES = {
    **{"FLOAT": "<f4", "DOUBLE": "<f8", "FLOAT16": "<f2", "BOOL": "?"},
    **{"COMPLEX64": "<c8", "COMPLEX128": "<c16"},
    **{
        f"{quantised}{sign}INT{8 * size}": f"<{code}{size}"
        for quantised in ("", "Q")
        for sign, code in (("", "i"), ("U", "u"))
        for size in (1, 2, 4, 8)
    },
}


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The first values of a long constant, in row-major order, and how many it has in all."""

    first: NDArray[Any]
    count: int

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Excerpt)
            and self.count == other.count
            and np.array_equal(self.first, other.first, equal_nan=self.first.dtype.kind == "f")
        )

    def __hash__(self) -> int:
        return hash((self.count, str(self.first[:4].tolist())))


def unpacked(data: bytes, dtype: str | None) -> NDArray[Any] | None:
    """Little-endian elements. None if there are none, or if numpy has no such dtype."""
    # A bfloat16 is the upper half of a float32.
    code = "<u2" if dtype == "BF16" else _NUMPY_TYPES.get(dtype or "")
    if not code or not data or len(data) % np.dtype(code).itemsize:
        return None
    elements = np.frombuffer(data, code)
    return (elements.astype("<u4") << 16).view("<f4") if dtype == "BF16" else elements


def contents(
    elements: NDArray[Any] | None, count: int | None = None
) -> tuple[tuple[Element, ...] | None, Excerpt | None]:
    """A tensor's `values` and `excerpt`. If `count` is larger, the last element repeats."""
    if elements is None:
        return None, None
    count = elements.size if count is None else count
    kept = elements.ravel()[np.arange(min(count, MOST_KEPT_VALUES)).clip(max=elements.size - 1)]
    kept.flags.writeable = False
    return (tuple(kept.tolist()), None) if count <= MOST_VALUES else (None, Excerpt(kept, count))


def element_text(value: Element, dtype: str | None = None) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, float) and dtype != "DOUBLE" and abs(value) < 3.5e38:
        # Files hold single precision, whose digits past the eighth are noise.
        with np.errstate(over="ignore"):
            single = np.float32(value)
        return str(single) if math.isclose(value, float(single), rel_tol=1e-8) else str(value)
    return str(value)
