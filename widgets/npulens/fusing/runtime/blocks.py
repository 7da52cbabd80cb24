"""Calls of torch_npu for norms, rotary, gates and losses. Past an API's limits, torch does it."""

import math
from typing import Any

import torch
import torch_npu
from torch import Tensor
from torch.nn import functional

from npulens.fusing.limits import (
    CROSS_ENTROPY_MAX_TOKENS,
    DTYPES,
    GLU_MAX_RANK,
    RMS_NORM_RANKS,
    ROTARY_MAX_HEADS,
    ROTARY_MAX_WIDTH,
)


def npu_checked(x: Tensor, rank: int | None = None, width: int | None = None) -> Tensor:
    """The code that was replaced had an axis or a size written into it."""
    if (rank and x.dim() != rank) or (width and x.shape[-1] != width):
        raise ValueError(f"This patch is not for an input of shape {tuple(x.shape)} here.")
    return x


def npu_rms_norm(x: Tensor, weight: Any, eps: Any, dtype: Any = None) -> Tensor:
    """`x / sqrt(mean(x²) + eps) * weight`"""
    if weight is None or weight.shape != x.shape[-1:]:
        normed = npu_rms_norm(x, x.new_ones(x.shape[-1]), eps).to(dtype or x.dtype)
        return normed if weight is None else normed * weight
    result = torch.promote_types(dtype or x.dtype, weight.dtype)
    x = x.to(torch.promote_types(x.dtype, result))
    fits = x.dtype in DTYPES and x.dim() in RMS_NORM_RANKS and x.numel()
    if fits and not getattr(eps, "requires_grad", False):
        return torch_npu.npu_rms_norm(x, weight.to(x.dtype), epsilon=float(eps))[0].to(result)
    return (x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * weight).to(result)


def npu_add_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor, eps: Any, dtype: Any = None
) -> tuple[Tensor, Tensor]:
    """The norm of the sum, and the sum. The one call has no backward, so training makes two."""
    is_trained = any(getattr(t, "requires_grad", False) for t in (x, residual, weight, eps))
    fits = x.shape == residual.shape and weight.shape == x.shape[-1:] and x.dim() in RMS_NORM_RANKS
    fits = fits and x.dtype == residual.dtype == weight.dtype == (dtype or x.dtype) in DTYPES
    if fits and x.numel() and not (is_trained and torch.is_grad_enabled()):
        y, _, total = torch_npu.npu_add_rms_norm(x, residual, weight, epsilon=float(eps))
        return y, total
    total = x + residual
    return npu_rms_norm(total, weight, eps, dtype), total


def npu_functional_rms_norm(
    input: Tensor, normalized_shape: Any, weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """`torch.nn.functional.rms_norm`"""
    fits = input.dtype in DTYPES and (weight is None or weight.dtype == input.dtype)
    if not fits or input.shape[-len(normalized_shape) :] != tuple(normalized_shape):
        return functional.rms_norm(input, normalized_shape, weight, eps)
    eps = torch.finfo(torch.float32).eps if eps is None else eps
    rows = input.flatten(-len(normalized_shape))
    return npu_rms_norm(rows, None if weight is None else weight.flatten(), eps).view(input.shape)


def npu_normalize(
    input: Tensor, p: float = 2, dim: Any = 1, eps: float = 1e-12, out: Any = None
) -> Tensor:
    """`torch.nn.functional.normalize`. It differs only for a row about as short as `eps`."""
    dtypes = (torch.float32,) if torch.is_autocast_enabled(input.device.type) else DTYPES
    fits = p == 2 and dim in (-1, input.dim() - 1) and eps <= 1e-12 and input.dtype in dtypes
    if not fits or out is not None:
        return functional.normalize(input, p, dim, eps, out)
    width = max(input.shape[-1], 1)
    return npu_rms_norm(input, None, eps * eps / width) * width**-0.5


def npu_rotary(x: Tensor, cos: Tensor, sin: Tensor, mode: str, dtype: Any = None) -> Tensor:
    """`x * cos + rotate(x) * sin`, where `mode` is "half" or "interleave"."""
    dtype = torch.promote_types(dtype or x.dtype, torch.result_type(cos, sin))
    x, cos, sin = (t.to(dtype)[(None,) * (x.dim() - t.dim())] for t in (x, cos, sin))
    fits = x.dim() == 4 and x.numel() and dtype in DTYPES and cos.shape == sin.shape
    fits = fits and x.shape == torch.broadcast_shapes(x.shape, cos.shape) and 1 in cos.shape[1:3]
    if fits and cos.shape[3] == x.shape[3] <= ROTARY_MAX_WIDTH:
        shared = [size for size, own in zip(x.shape, cos.shape, strict=True) if own == 1]
        heads = max(len(x), *shared) if mode == "half" else math.prod(shared)
        if heads <= ROTARY_MAX_HEADS and (mode == "half" or len(cos) == 1):
            return torch_npu.npu_rotary_mul(x, cos, sin, mode)
    axis = -2 if mode == "half" else -1
    first, second = x.unflatten(-1, (2, -1) if mode == "half" else (-1, 2)).unbind(axis)
    return x * cos + torch.stack((-second, first), axis).flatten(-2) * sin


def npu_folded_rotary(x: Tensor, cos: Tensor, sin: Tensor, mode: str, dtype: Any = None) -> Tensor:
    """`npu_rotary` for any shape: every axis along which the angles vary joins the sequence."""
    cos, sin = (t[(None,) * (x.dim() - t.dim())] for t in torch.broadcast_tensors(cos, sin))
    x = x.expand(torch.broadcast_shapes(x.shape, cos.shape))
    if not x.numel() or (mode == "half" and x.dim() == 4 and 1 in cos.shape[1:3]):
        return npu_rotary(x, cos, sin, mode, dtype)
    shared = [axis for axis in range(x.dim() - 1) if cos.shape[axis] == 1]
    front = list(range(len(shared)))
    x = x.movedim(shared, front)
    cos, sin = (t.expand(*t.shape[:-1], x.shape[-1]) for t in (cos, sin))
    cos, sin = (t.reshape(1, 1, -1, x.shape[-1]) for t in (cos, sin))
    y = npu_rotary(x.reshape(1, -1, *cos.shape[2:]), cos, sin, mode, dtype)
    return y.reshape(x.shape).movedim(front, shared).contiguous()


def npu_rotary_pairs(x: Tensor, cos: Tensor, sin: Tensor, mode: str, dtype: Any = None) -> Tensor:
    """Rotary with one angle for each pair of columns. Columns past the last pair are kept."""
    if mode == "half":
        cos, sin = torch.cat((cos, cos), -1), torch.cat((sin, sin), -1)
    else:
        cos, sin = cos.repeat_interleave(2, -1), sin.repeat_interleave(2, -1)
    width = cos.shape[-1]
    y = npu_folded_rotary(x[..., :width], cos, sin, mode, dtype)
    return y if width == x.shape[-1] else torch.cat((y, x[..., width:]), -1)


def npu_unsigned(sin: Tensor, x: Tensor, mode: str) -> Tensor:
    """From sines that hold the rotation's minus signs, those that the API takes."""
    columns = torch.arange(x.shape[-1], device=sin.device)
    is_first = columns < len(columns) // 2 if mode == "half" else columns % 2 == 0
    return torch.where(is_first, -sin, sin)


def npu_rotary_complex(pairs: Tensor, turns: Tensor) -> Tensor:
    """`view_as_real(view_as_complex(pairs) * turns)`"""
    turns = turns.resolve_conj().expand(*turns.shape[:-1], pairs.shape[-2])
    y = npu_rotary_pairs(pairs.flatten(-2), turns.real, turns.imag, "interleave")
    return y.unflatten(-1, (-1, 2))


def npu_swiglu(gate: Tensor, up: Tensor | None = None, dtype: Any = None) -> Tensor:
    """`silu(gate) * up`. Without `up`, they are the two halves of `gate`."""
    result = torch.promote_types(dtype or gate.dtype, (gate if up is None else up).dtype)
    if up is None or gate.shape == up.shape:
        both = gate if up is None else torch.cat((gate, up), -1)
        if both.dtype in DTYPES and both.numel() and both.dim() <= GLU_MAX_RANK:
            return torch_npu.npu_swiglu(both.contiguous(), dim=-1).to(result)
        gate, up = both.chunk(2, -1)
    return (functional.silu(gate) * up).to(result)


def npu_geglu(
    gate: Tensor, up: Tensor | None = None, dtype: Any = None, *, form: str, left: bool = True
) -> Tensor:
    """`gelu(gate, form) * up`. Without `up`, they are the two halves of `gate`."""
    result = torch.promote_types(dtype or gate.dtype, (gate if up is None else up).dtype)
    if up is None or gate.shape == up.shape:
        both = gate if up is None else torch.cat((gate, up), -1)
        if both.dtype in DTYPES and both.numel() and both.dim() <= GLU_MAX_RANK:
            options = {"approximate": int(form == "tanh"), "activate_left": left}
            return torch_npu.npu_geglu(both.contiguous(), dim=-1, **options)[0].to(result)
        gate, up = both.chunk(2, -1)[:: 1 if left else -1]
    return (functional.gelu(gate, approximate=form) * up).to(result)


def npu_token_losses(logits: Tensor, target: Tensor) -> Tensor:
    """Minus the log-probability of each target. Classes are on the last axis."""
    if torch.is_autocast_enabled(logits.device.type) and logits.dtype != torch.float64:
        logits = logits.float()
    rows = logits.flatten(0, -2) if logits.dim() > 1 else logits[None]
    fits = rows.dtype in DTYPES and 0 < len(rows) <= CROSS_ENTROPY_MAX_TOKENS
    if not fits or target.shape != logits.shape[:-1]:
        return -logits.log_softmax(-1).gather(-1, target[..., None])[..., 0]
    losses = torch_npu.npu_cross_entropy_loss(rows.contiguous(), target.flatten(), reduction="none")
    return losses[0].view(target.shape).to(logits.dtype)


def npu_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Any = None,
    ignore_index: int = -100,
    reduce: Any = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`torch.nn.functional.cross_entropy`. The API's own mean has a backward only by default."""
    fits = input.dim() > 1 and target.shape == input.shape[:1] + input.shape[2:]
    fits = size_average is None and reduce is None and not label_smoothing and fits
    if not fits or target.dtype != torch.int64:
        return functional.cross_entropy(
            input, target, weight, size_average, ignore_index, reduce, reduction, label_smoothing
        )
    ignored = target == ignore_index
    target = target.masked_fill(ignored, 0)
    losses = npu_token_losses(input.movedim(1, -1), target)
    shares = ~ignored if weight is None else weight[target] * ~ignored
    weighted = (losses if weight is None else losses * shares).masked_fill(ignored, 0)
    if reduction == "none":
        return weighted
    wide = torch.promote_types(losses.dtype, torch.float32)
    total = weighted.sum(dtype=wide)
    return (total / shares.sum(dtype=wide) if reduction == "mean" else total).to(losses.dtype)
