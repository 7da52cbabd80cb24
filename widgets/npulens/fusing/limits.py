"""The rulebook's limits on the APIs that patches call, as the constants that a patch carries."""

from typing import Any

import torch

from npulens.advice.limits import LimitsText
from npulens.advice.rulebook import api_limits

_DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}


def limits_of(function: str) -> LimitsText:
    limits = api_limits()[f"torch_npu.{function}"]
    assert limits is not None
    return limits.text


def _dtypes(function: str) -> tuple[Any, ...]:
    return tuple(_DTYPES[name] for name in limits_of(function).dtypes or ())


def _most(function: str, axis: str) -> int:
    """By the first check that bounds the axis."""
    bounds = (check.sizes[axis].max for check in limits_of(function).checks if axis in check.sizes)
    return next(filter(None, bounds))


def _ranks(function: str) -> tuple[int, int]:
    rank = next(check.rank for check in limits_of(function).checks if check.rank)
    assert rank.max is not None
    return rank.min or 0, rank.max


RMS_NORM_DTYPES = _dtypes("npu_rms_norm")
RMS_NORM_MIN_RANK, RMS_NORM_MAX_RANK = _ranks("npu_rms_norm")
ADD_RMS_NORM_DTYPES = _dtypes("npu_add_rms_norm")
ROTARY_DTYPES = _dtypes("npu_rotary_mul")
ROTARY_MAX_WIDTH = _most("npu_rotary_mul", "D")
ROTARY_MAX_HEADS = min(_most("npu_rotary_mul", axis) for axis in "BN")
SWIGLU_DTYPES = _dtypes("npu_swiglu")
GEGLU_DTYPES = _dtypes("npu_geglu")
GLU_MAX_RANK = _ranks("npu_swiglu")[1]
CROSS_ENTROPY_DTYPES = _dtypes("npu_cross_entropy_loss")
CROSS_ENTROPY_MAX_TOKENS = _most("npu_cross_entropy_loss", "T")
ATTENTION_DTYPES = _dtypes("npu_fusion_attention")
ATTENTION_MAX_HEADS = _most("npu_fusion_attention", "N")
ATTENTION_MAX_WIDTH = _most("npu_fusion_attention", "D")
ATTENTION_MAX_LENGTH = _most("npu_fusion_attention", "S")
