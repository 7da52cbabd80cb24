"""The call of `npu_fusion_attention`, and masks in the form that it takes."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch_npu
from torch import Tensor
from torch.nn import functional

from npulens.fusing.limits import (
    ATTENTION_DTYPES,
    ATTENTION_MAX_HEADS,
    ATTENTION_MAX_LENGTH,
    ATTENTION_MAX_WIDTH,
)

# Adding less than this to a score hides it. -10,000 is the weakest mask in common use.
HIDES = -5000.0
LAST_MASK: dict[str, Any] = {}


def autocast(x: Tensor) -> Tensor:
    is_cast = torch.is_autocast_enabled(x.device.type) and x.dtype != torch.float64
    return x.to(torch.get_autocast_dtype(x.device.type)) if is_cast else x


def read_mask(parts: list[Any], added: Callable[[], Tensor]) -> tuple[Any, Any, Any]:
    """What is hidden, any other bias, and which queries see nothing, from what is `added`.

    This waits for the device, so the answer is kept for the next layer with the same `parts`.
    """
    tensors = [part for part in parts if isinstance(part, Tensor)]
    key = None
    if not any(t.requires_grad or t.is_inference() for t in tensors):
        key = [
            (p.data_ptr(), p._version, p.dtype, p.shape, p.stride()) if isinstance(p, Tensor) else p
            for p in parts
        ]
        if (last := LAST_MASK.get("entry")) and last[0] == key:
            return last[1]  # type: ignore[no-any-return]
    total = torch.atleast_2d(added())
    blind = total.amax(-1, keepdim=True) < HIDES / 5
    hidden = total < HIDES
    bias = total.masked_fill(hidden | blind, 0)
    rows = blind.reshape(-1, blind.shape[-2]).any(0)
    has_bias, has_blind = torch.stack((bias.any(), rows.any())).tolist()
    found = (
        hidden & ~blind,
        bias if has_bias or bias.requires_grad else None,
        rows if has_blind else None,
    )
    if key and not torch.is_inference_mode_enabled():
        LAST_MASK["entry"] = key, found, tensors  # Holding the tensors keeps their addresses taken.
    return found


def fusion_attention(
    q: Tensor, k: Tensor, v: Tensor, scale: float, dropout: float, hidden: Any, bias: Any
) -> Tensor | None:
    """Takes [..., length, width] tensors, with fewer heads in k and v if they are grouped."""
    rank = max(4, q.dim(), k.dim(), v.dim())
    q, k, v = (t[(None,) * (rank - t.dim())] for t in (q, k, v))
    outer = torch.broadcast_shapes(q.shape[:-3], k.shape[:-3], v.shape[:-3])
    key_heads = max(k.shape[-3], v.shape[-3])
    heads, width = max(q.shape[-3], key_heads), max(q.shape[-1], v.shape[-1])
    size, dtype = (q.shape[-2], k.shape[-2]), torch.promote_types(q.dtype, v.dtype)
    fits = heads <= ATTENTION_MAX_HEADS and width <= ATTENTION_MAX_WIDTH and dropout < 1
    fits &= dtype in ATTENTION_DTYPES and max(size) <= ATTENTION_MAX_LENGTH and scale > 0
    # The API is not known to give its bias a gradient.
    if not (fits and q.numel() and v.numel()) or (bias is not None and bias.requires_grad):
        return None

    def fold(x: Tensor, count: int, *last: int) -> Tensor:
        return x.expand(*outer, count, *last).reshape(math.prod(outer), count, *last).contiguous()

    def widen(x: Tensor, count: int) -> Tensor:
        x = x if x.shape[-1] == width else functional.pad(x, (0, width - x.shape[-1]))
        return fold(x.to(dtype), count, *x.shape[-2:])

    if hidden is not None and math.prod(hidden.shape[:-2]) == 1:
        hidden = hidden.reshape(hidden.shape[-2:]).expand(size).contiguous()
    elif hidden is not None:
        hidden = fold(hidden, hidden.shape[-3], *size)
    out = torch_npu.npu_fusion_attention(
        widen(q, heads),
        widen(k, key_heads),
        widen(v, key_heads),
        heads,
        "BNSD",
        pse=None if bias is None else fold((bias / scale).to(dtype), heads, *size),
        atten_mask=hidden,
        scale=scale,
        keep_prob=1 - dropout,
    )[0]
    return out[..., : v.shape[-1]].reshape(*outer, heads, size[0], -1).to(v.dtype).contiguous()


def take_rows(x: Any, rows: Tensor) -> Any:
    return x[..., rows, :] if isinstance(x, Tensor) and x.dim() > 1 and x.shape[-2] > 1 else x


def npu_sdpa(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`torch.nn.functional.scaled_dot_product_attention`"""

    def unfused(q: Tensor, mask: Tensor | None) -> Tensor:
        return functional.scaled_dot_product_attention(
            q, key, value, mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )

    hidden = bias = blind = None
    if (
        query.is_nested
        or not (query.numel() and key.numel())
        or (is_causal and attn_mask is not None)
    ):
        return unfused(query, attn_mask)
    if is_causal:
        hidden = query.new_ones(query.shape[-2], key.shape[-2], dtype=torch.bool).triu(1)
    elif (mask := attn_mask) is not None:
        hidden, bias, blind = read_mask(
            [mask],
            lambda: mask.float() if mask.is_floating_point() else torch.where(mask, 0, -math.inf),
        )
    factor = query.shape[-1] ** -0.5 if scale is None else float(scale)
    q, k, v = autocast(query), autocast(key), autocast(value)
    out = fusion_attention(q, k, v, factor, dropout_p, hidden, bias)
    if out is None:
        return unfused(query, attn_mask)
    out = out.view(out.shape[-max(q.dim(), k.dim(), v.dim()) :])
    if blind is not None:
        rows = blind.expand(q.shape[-2]).nonzero()[:, 0]
        out = out.index_copy(-2, rows, unfused(query[..., rows, :], take_rows(attn_mask, rows)))
    if out.dim() == 4 and query.stride(1) < query.stride(2):
        # torch keeps the query's layout, and callers rely on that to view the heads as one axis.
        out = out.transpose(1, 2).contiguous().transpose(1, 2)
    return out
