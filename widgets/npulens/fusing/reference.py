"""Stand-ins, in plain torch, for the torch_npu functions that patches call.

They follow the vendor's documentation, and refuse what it rules out. Their speed means nothing.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from npulens.fusing import limits


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise RuntimeError(f"torch_npu would refuse this call: {fault}.")


def _norm(x: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    _require(x.dim() in limits.RMS_NORM_RANKS, "the rank")
    _require(gamma.dim() and x.shape[-gamma.dim() :] == gamma.shape, "the shape of gamma")
    wide = x.float()
    rstd = torch.rsqrt(wide.square().mean(list(range(-gamma.dim(), 0)), keepdim=True) + epsilon)
    return (wide * rstd * gamma.float()).to(x.dtype), rstd


def npu_rms_norm(self: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    is_mixed = (self.dtype, gamma.dtype) == (torch.bfloat16, torch.float32)
    _require(self.dtype in limits.DTYPES, "the dtype")
    _require(is_mixed or self.dtype == gamma.dtype, "the dtype of gamma")
    return _norm(self, gamma, epsilon)


def npu_add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    _require(x1.dtype == x2.dtype == gamma.dtype in limits.DTYPES, "the dtypes")
    _require(x1.shape == x2.shape, "the shapes")
    total = x1 + x2
    y, rstd = _norm(total, gamma, epsilon)
    _require(not y.requires_grad, "it has no backward")
    return y, rstd, total


def npu_rotary_mul(input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half") -> Tensor:
    _require(input.dtype == r1.dtype == r2.dtype in limits.DTYPES, "the dtypes")
    _require(input.dim() == r1.dim() in (3, 4) and r1.shape == r2.shape, "the ranks")
    _require(input.shape[-1] % 2 == 0 and input.shape[-1] <= limits.ROTARY_MAX_WIDTH, "the width")
    x = input.float()
    if rotary_mode == "half":
        first, second = x.chunk(2, -1)
        turned = torch.cat((-second, first), -1)
    else:
        _require(rotary_mode == "interleave", "the mode")
        _require(r1.numel() == max(r1.shape[:-1]) * r1.shape[-1], "angles that are not shared")
        _require(input.numel() // r1.numel() <= limits.ROTARY_MAX_HEADS, "batch times heads")
        turned = torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
    return (x * r1.float() + turned * r2.float()).to(input.dtype).contiguous()


def _halves(x: Tensor, dim: int) -> tuple[Tensor, ...]:
    _require(x.dtype in limits.DTYPES, "the dtype")
    _require(x.numel() and x.dim() <= limits.GLU_MAX_RANK and x.shape[dim] % 2 == 0, "the shape")
    _require(x.is_contiguous(), "the input is not contiguous")
    return tuple(x.float().chunk(2, dim))


def npu_swiglu(input: Tensor, dim: int = -1) -> Tensor:
    gate, up = _halves(input, dim)
    return (functional.silu(gate) * up).to(input.dtype)


def npu_geglu(
    self: Tensor, dim: int = -1, approximate: int = 1, activate_left: bool = False
) -> tuple[Tensor, Tensor]:
    gate, up = _halves(self, dim)[:: 1 if activate_left else -1]
    gelu = functional.gelu(gate, approximate="tanh" if approximate else "none")
    return (gelu * up).to(self.dtype), gelu.to(self.dtype)


def npu_cross_entropy_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    _require(input.dtype in limits.DTYPES and target.dtype == torch.int64, "the dtypes")
    _require(input.dim() == 2 and len(input) <= limits.CROSS_ENTROPY_MAX_TOKENS, "the shape")
    _require(((target >= 0) & (target < input.shape[1])).all(), "a target is not a class")
    is_default = reduction != "mean" or (weight is None and ignore_index == -100)
    is_trained = input.requires_grad and torch.is_grad_enabled()
    _require(not is_trained or (is_default and not label_smoothing), "these have no backward")
    log_prob = input.float().log_softmax(-1)
    options: dict[str, Any] = {"ignore_index": ignore_index, "reduction": reduction}
    if label_smoothing:
        loss = functional.cross_entropy(
            log_prob, target, weight, **options, label_smoothing=label_smoothing
        )
    else:
        loss = functional.nll_loss(log_prob, target, weight, **options)
    unused = input.new_empty(0)
    return loss.reshape(-1).to(input.dtype), log_prob.to(input.dtype), unused, unused


def npu_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None = None,
    padding_mask: Tensor | None = None,
    atten_mask: Tensor | None = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
) -> tuple[Any, ...]:
    """Only the layout and the options that patches use."""
    _require(input_layout == "BNSD" and padding_mask is None, "the layout or `padding_mask`")
    _require(query.dtype == key.dtype == value.dtype in limits.DTYPES, "the dtypes")
    batch, heads, length, _ = query.shape
    _require(head_num == heads and heads % key.shape[1] == 0, "the heads")
    sizes = zip(query.shape, limits.ATTENTION_LIMITS, strict=True)
    _require(all(size <= most for size, most in sizes) and key.shape == value.shape, "the shapes")
    with torch.autocast(query.device.type, enabled=False):
        k, v = (t.float().repeat_interleave(heads // t.shape[1], 1) for t in (key, value))
        scores = query.float() @ k.mT
        scores = (scores if pse is None else scores + pse.detach()) * scale
        if atten_mask is not None:
            *lead, rows, columns = atten_mask.shape
            fits = lead in ([], [1, 1], [batch, 1], [batch, heads])
            _require(fits and (rows, columns) == (length, k.shape[2]), "the shape of the mask")
            _require(atten_mask.dtype in (torch.bool, torch.uint8), "the dtype of the mask")
            _require(not atten_mask.all(-1).any(), "a row is fully masked")
            scores = scores.masked_fill(atten_mask.bool(), -math.inf)
        out = functional.dropout(scores.softmax(-1), 1 - keep_prob) @ v
    return out.to(query.dtype), None, None, None, 0, 0, 0
