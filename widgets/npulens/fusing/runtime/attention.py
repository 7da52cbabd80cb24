"""The call of `npu_fusion_attention`, and the forms of attention that lead to it."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import torch_npu
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map_only

from npulens.fusing.limits import ATTENTION_LIMITS, DTYPES

# Adding less than this to a score hides it. -10,000 is the weakest mask in common use.
HIDES = -5000.0
ALL = slice(None)


def autocast(x: Tensor) -> Tensor:
    is_cast = torch.is_autocast_enabled(x.device.type) and x.dtype != torch.float64
    return x.to(torch.get_autocast_dtype(x.device.type)) if is_cast else x


def take_rows(x: Any, rows: Any) -> Any:
    return x[..., rows, :] if isinstance(x, Tensor) and x.dim() > 1 and x.shape[-2] > 1 else x


@functools.lru_cache(1)
def read_mask(mask: Tensor, version: object) -> tuple[Any, Any, Any]:
    """What it hides, any other bias, and which queries see nothing. It waits for the device."""
    added = mask.float() if mask.is_floating_point() else torch.where(mask, 0, -math.inf)
    added = added[(None,) * (4 - mask.dim())]
    blind = added.amax(-1, keepdim=True) < HIDES / 5
    hidden = (added < HIDES) & ~blind
    bias, blind = added.masked_fill(hidden | blind, 0), blind.any((0, 1, 3))
    has_bias = bias.requires_grad or bias.any()
    return hidden, bias if has_bias else None, blind if blind.any() else None


def fusion_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Any, scale: Any, dropout: float, unfused: Any
) -> Any:
    """Takes [batch, heads, length, width] tensors. `unfused(rows)` does what the API cannot."""
    q, k, v = autocast(q), autocast(k), autocast(v)
    fits = q.dim() == k.dim() == 4 and len(q) == len(k) and k.shape == v.shape
    fits = fits and q.dtype == k.dtype == v.dtype in DTYPES and 0 < k.shape[1] <= q.shape[1]
    fits = fits and all(0 < n <= ATTENTION_LIMITS[i] for t in (q, k) for i, n in enumerate(t.shape))
    if not (fits and isinstance(scale, int | float) and scale > 0 and dropout < 1):
        return unfused(ALL)
    (batch, heads, length, _), keys = q.shape, k.shape[2]
    hidden = bias = blind = None
    if mask is not None:
        is_fresh = mask.requires_grad or mask.is_inference() or torch.is_inference_mode_enabled()
        hidden, bias, blind = read_mask(mask, object() if is_fresh else mask._version)
        hidden = hidden.expand(batch if hidden.shape[1] > 1 else -1, -1, length, keys).contiguous()
    if bias is not None:
        if bias.requires_grad:  # The API is not known to give it a gradient.
            return unfused(ALL)
        bias = (bias / scale).to(q.dtype).expand(batch, heads, length, keys).contiguous()
    out = torch_npu.npu_fusion_attention(
        q, k, v, heads, "BNSD", pse=bias, atten_mask=hidden, scale=scale, keep_prob=1 - dropout
    )[0].contiguous()
    if blind is None:
        return out
    # What a query that sees nothing gets depends on how the mask was written.
    rows = blind.expand(length).nonzero()[:, 0]
    return out.index_copy(2, rows, unfused(rows).to(out.dtype))


def folded_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Any, scale: Any, dropout: float, unfused: Any
) -> Any:
    """`fusion_attention` for any number of batch axes, and for values of another width."""
    if not (q.numel() and v.numel()):
        return unfused(ALL)
    rank = max(q.dim(), k.dim(), v.dim())
    q, k, v = (t[(None,) * (max(4, rank) - t.dim())] for t in (q, k, v))
    outer = torch.broadcast_shapes(q.shape[:-3], k.shape[:-3], v.shape[:-3])
    key_heads, width = max(k.shape[-3], v.shape[-3]), max(q.shape[-1], v.shape[-1])
    heads = max(q.shape[-3], key_heads)

    def fold(x: Tensor, count: int) -> Tensor:
        x = x if x.shape[-1] == width else functional.pad(x, (0, width - x.shape[-1]))
        return x.expand(*outer, count, -1, -1).flatten(0, -4)

    if mask is not None and len(outer) > 1 and mask.dim() > 3:
        mask = mask.expand(*outer, -1, -1, -1).flatten(0, -4)
    dtype = torch.promote_types(q.dtype, v.dtype)
    folded = fold(q.to(dtype), heads), fold(k.to(dtype), key_heads), fold(v.to(dtype), key_heads)
    out = fusion_attention(*folded, mask, scale, dropout, lambda rows: fold(unfused(rows), heads))
    out = out[..., : v.shape[-1]].unflatten(0, outer).to(autocast(v).dtype).contiguous()
    return out.view(out.shape[-rank:])


def npu_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: Any = 1.0,
    mask: Any = None,
    fill: Any = None,
    dropout: float = 0.0,
    *,
    attend: Any = fusion_attention,
    with_weights: bool = False,
) -> Any:
    """`weights() @ v`, where `k` is transposed already."""

    def weights(rows: Any = ALL) -> Tensor:
        scores = q[..., rows, :] @ k * scale
        scores = scores if mask is None else scores + take_rows(mask, rows)
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        if fill:
            scores = scores.masked_fill(take_rows(fill[0], rows), fill[1])
        return functional.dropout(scores.softmax(-1).to(v.dtype), dropout)

    if (mask is None or (isinstance(mask, Tensor) and mask.is_floating_point())) and (
        not fill or fill[1] < HIDES
    ):
        if fill:
            both = torch.where(fill[0], float(fill[1]), 0.0 if mask is None else mask.float())
        out = attend(
            q, k.mT, v, both if fill else mask, scale, dropout, lambda rows: weights(rows) @ v
        )
    else:
        out = weights() @ v
    return (out, Lazy(weights, (*out.shape[:-1], k.shape[-1]), v)) if with_weights else out


class Lazy(Tensor):
    """Attention weights that are computed only if something reads them."""

    @staticmethod
    def __new__(cls: Any, compute: Callable[[], Tensor], shape: Any, like: Tensor) -> Any:
        self = Tensor._make_wrapper_subclass(cls, shape, dtype=like.dtype, device=like.device)
        self.compute = functools.cache(torch.set_grad_enabled(torch.is_grad_enabled())(compute))
        return self

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(cls, lambda lazy: lazy.compute(), (args, kwargs or {}))
        return func(*args, **kwargs)

    __torch_dispatch__ = __torch_function__


def npu_sdpa(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attend: Any = fusion_attention,
    **options: Any,
) -> Any:
    """`torch.nn.functional.scaled_dot_product_attention`"""
    plain = functools.partial(functional.scaled_dot_product_attention, **options)
    if query.is_nested or not key.numel() or (is_causal and attn_mask is not None):
        return plain(query, key, value, attn_mask, dropout_p, is_causal)
    if is_causal:
        attn_mask = causal_mask(query.shape[-2], key.shape[-2], query.device)

    def unfused(rows: Any) -> Any:
        return plain(query[..., rows, :], key, value, take_rows(attn_mask, rows), dropout_p)

    scale = query.shape[-1] ** -0.5 if options.get("scale") is None else float(options["scale"])
    out = attend(query, key, value, attn_mask, scale, dropout_p, unfused)
    if out.dim() == 4 and query.stride(1) < query.stride(2):
        # torch keeps the query's layout, and callers rely on that to view the heads as one axis.
        out = out.transpose(1, 2).contiguous().transpose(1, 2)
    return out


@functools.lru_cache(1)
def causal_mask(queries: int, keys: int, device: Any) -> Tensor:
    with torch.inference_mode(False):
        return torch.ones(queries, keys, dtype=torch.bool, device=device).tril()


def npu_folded_attention(*args: Any, **kwargs: Any) -> Any:
    return npu_attention(*args, attend=folded_attention, **kwargs)


def npu_folded_sdpa(*args: Any, **kwargs: Any) -> Any:
    return npu_sdpa(*args, attend=folded_attention, **kwargs)
