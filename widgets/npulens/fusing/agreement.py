"""How far two results are apart, and how far rounding can explain."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch

# Relative errors, in the 2-norm, for one block.
_TOLERANCES = {torch.float16: 5e-3, torch.bfloat16: 4e-2}
FP32_TOLERANCE = 5e-5


def tolerance(dtypes: Iterable[Any]) -> float:
    return max(_TOLERANCES.get(dtype, FP32_TOLERANCE) for dtype in (None, *dtypes))


def relative_error(found: Sequence[Any], expected: Sequence[Any], floor: float = 1e-2) -> float:
    """The worst over pairs of tensors.

    A tensor that should be zero holds only noise, so none counts as smaller than `floor` times the
    largest. Where the model's own result is not finite, there is nothing to match.
    """
    if [(t.shape, t.dtype) for t in found] != [(t.shape, t.dtype) for t in expected]:
        return math.inf
    sizes = []
    for ours, theirs in zip(found, expected, strict=True):
        if theirs.numel():
            ours, theirs = (
                torch.view_as_real(t.resolve_conj()) if t.is_complex() else t
                for t in (ours, theirs)
            )
            unknown = ~(theirs.abs() < 1e15)
            gap, size = (
                t.masked_fill(unknown, 0).square().mean().sqrt()
                for t in (ours.float() - theirs.float(), theirs.float())
            )
            sizes.append((float(gap), float(size)))
    least = floor * max((size for _, size in sizes), default=0.0)
    errors = [gap / max(size, least, 1e-30) for gap, size in sizes]
    return math.inf if any(map(math.isnan, errors)) else max(errors, default=0.0)


def random_like(shape: Sequence[int], dtype: Any, device: Any, seed: int = 0) -> Any:
    """Leaves the global random state alone."""
    wide = torch.complex64 if dtype.is_complex else torch.float32
    values = torch.randn(
        tuple(shape), dtype=wide, generator=torch.Generator().manual_seed(seed), device="cpu"
    )
    return values.to(device, dtype)
