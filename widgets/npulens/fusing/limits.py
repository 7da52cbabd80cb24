"""The rulebook's limits on the APIs that patches call, as the constants that a patch carries."""

import torch

from npulens.advice.rules.limits import LimitsText
from npulens.advice.rules.rulebook import api_limits

_DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}


def limits_of(function: str) -> LimitsText:
    limits = api_limits()[f"torch_npu.{function}"]
    assert limits is not None
    return limits.text


def _most(function: str, axis: str) -> int:
    """By the first check that bounds the axis."""
    bounds = (check.sizes[axis].max for check in limits_of(function).checks if axis in check.sizes)
    return next(filter(None, bounds))


def _ranks(function: str) -> range:
    rank = next(check.rank for check in limits_of(function).checks if check.rank)
    assert rank.max is not None
    return range(rank.min or 0, rank.max + 1)


_CALLED = "rms_norm add_rms_norm rotary_mul swiglu geglu cross_entropy_loss fusion_attention"
# Those that every API here takes.
DTYPES = tuple(
    dtype
    for name, dtype in _DTYPES.items()
    if all(name in (limits_of(f"npu_{api}").dtypes or ()) for api in _CALLED.split())
)
RMS_NORM_RANKS = _ranks("npu_rms_norm")
ROTARY_MAX_WIDTH = _most("npu_rotary_mul", "D")
ROTARY_MAX_HEADS = min(_most("npu_rotary_mul", axis) for axis in "BN")
GLU_MAX_RANK = _ranks("npu_swiglu")[-1]
CROSS_ENTROPY_MAX_TOKENS = _most("npu_cross_entropy_loss", "T")
# Batch, heads, length and width. The rulebook puts no bound on the batch.
ATTENTION_LIMITS = (2**31, *(_most("npu_fusion_attention", axis) for axis in "NSD"))
