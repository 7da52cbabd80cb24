"""A torch_npu for testing saved patches, written from the vendor's pages apart from our stand-in.

It computes in fp64, counts its calls, and is as strict as any reading of those pages.
"""

from collections import Counter

import torch
from torch.nn import functional

calls = Counter()


def _enter(name, *tensors):
    calls[name] += 1
    assert {t.dtype for t in tensors} in ({torch.float16}, {torch.bfloat16}, {torch.float32})
    assert all(type(t) in (torch.Tensor, torch.nn.Parameter) and t.numel() for t in tensors)
    return [t.double() for t in tensors]


def _rms(x, gamma, epsilon):
    assert 2 <= x.dim() <= 8
    assert x.shape[x.dim() - gamma.dim() :] == gamma.shape
    assert isinstance(epsilon, float)
    axes = tuple(range(x.dim() - gamma.dim(), x.dim()))
    rstd = ((x * x).mean(axes, keepdim=True) + epsilon) ** -0.5
    return x * rstd * gamma, rstd


def npu_rms_norm(self, gamma, epsilon=1e-6):
    assert gamma.dtype == self.dtype or (self.dtype, gamma.dtype) == (torch.bfloat16, torch.float32)
    y, rstd = _rms(*_enter("rms_norm", self), gamma.double(), epsilon)
    return y.to(self.dtype), rstd.float()


def npu_add_rms_norm(x1, x2, gamma, epsilon=1e-6):
    a, b, weight = _enter("add_rms_norm", x1, x2, gamma)
    assert a.shape == b.shape
    y, rstd = _rms(a + b, weight, epsilon)
    assert not y.requires_grad, "no backward"
    return y.to(x1.dtype), rstd.float(), (a + b).to(x1.dtype)


def npu_rotary_mul(input, r1, r2, rotary_mode="half", rotate=None):
    x, cos, sin = _enter("rotary", input, r1, r2)
    width = x.shape[-1]
    assert x.dim() == cos.dim() in (3, 4)
    assert rotate is None
    assert cos.shape == sin.shape
    assert width == cos.shape[-1] < 896
    assert width % 2 == 0
    assert torch.broadcast_shapes(x.shape, cos.shape) == x.shape
    shared = [n for n, m in zip(x.shape[:-1], cos.shape, strict=False) if m == 1]
    assert max(x.shape[0], *shared) < 1000
    columns = torch.arange(width)
    if rotary_mode == "interleave":
        assert cos.shape[0] == 1
        assert 1 in cos.shape[1:3]
        assert x.numel() // cos.numel() < 1000
        partner, is_first = columns ^ 1, columns % 2 == 0
    else:
        assert rotary_mode == "half"
        partner, is_first = (columns + width // 2) % width, columns < width // 2
    return (x * cos + x[..., partner] * torch.where(is_first, -sin, sin)).to(input.dtype)


def npu_swiglu(input, dim=-1):
    (x,) = _enter("swiglu", input)
    assert input.is_contiguous()
    assert x.shape[dim] % 2 == 0
    a, b = x.chunk(2, dim)
    return (a * a.sigmoid() * b).to(input.dtype)


def npu_geglu(self, dim=-1, approximate=1, activate_left=False):
    left, right = _enter("geglu", self)[0].chunk(2, dim)
    gelu = functional.gelu(
        left if activate_left else right, approximate=("none", "tanh")[approximate]
    )
    return (gelu * (right if activate_left else left)).to(self.dtype), gelu.to(self.dtype)


def npu_cross_entropy_loss(
    input, target, weight=None, reduction="mean", ignore_index=-100, label_smoothing=0.0
):
    (x,) = _enter("cross_entropy", input)
    assert x.dim() == 2
    assert len(x) <= 200_000
    assert target.dtype == torch.int64
    assert 0 <= target.min() <= target.max() < x.shape[1]
    if x.requires_grad:
        assert not label_smoothing
        assert reduction != "mean" or (weight is None and ignore_index == -100)
    loss = functional.cross_entropy(
        x, target, weight, None, ignore_index, None, reduction, label_smoothing
    )
    return loss.reshape(-1).to(input.dtype), x.log_softmax(1).to(input.dtype), None, None


def npu_fusion_attention(
    query,
    key,
    value,
    head_num,
    input_layout,
    pse=None,
    padding_mask=None,
    atten_mask=None,
    scale=1.0,
    keep_prob=1.0,
):
    q, k, v = _enter("attention", query, key, value)
    assert input_layout == "BNSD"
    assert padding_mask is None
    assert 0 < keep_prob <= 1
    (batch, heads, length, width), keys = q.shape, k.shape[2]
    assert heads == head_num <= 256
    assert width <= 768
    assert k.shape == v.shape == (batch, k.shape[1], keys, width)
    group = torch.arange(heads) // (heads // k.shape[1])
    scores = torch.einsum("bnsd,bntd->bnst", q, k[:, group])
    if pse is not None:
        assert (pse.dtype, pse.shape) == (query.dtype, scores.shape)
        scores = scores + pse.detach()
    scores = scores * scale
    if atten_mask is not None:
        assert atten_mask.dtype in (torch.bool, torch.uint8)
        leads = ((), (1, 1), (batch, 1), (batch, heads))
        assert atten_mask.shape in [(*lead, length, keys) for lead in leads]
        assert not atten_mask.all(-1).any(), "a fully masked row needs inner_precise=2"
        scores = scores.masked_fill(atten_mask.bool(), -torch.inf)
    weights = functional.dropout(scores.softmax(-1).to(query.dtype), 1 - keep_prob).double()
    return (weights @ v[:, group]).to(query.dtype), *[None] * 6
