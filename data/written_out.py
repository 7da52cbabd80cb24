"""Blocks as people write them by hand, and look-alikes, each with the rules that should find it."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as f

X = torch.randn(2, 4, 32, 16, requires_grad=True)
WEIGHT, WIDE, SQUARE = torch.randn(16), torch.randn(48, 16), torch.randn(16, 16)
COS, SIN = torch.randn(2, 32, 16)
TABLE, OFFSETS = torch.randn(63), torch.randint(63, (32, 32))
HIDDEN = torch.ones(32, 32, dtype=torch.bool).triu(1)


def rotate(x: Tensor) -> Tensor:
    left, right = x.chunk(2, -1)
    return torch.cat([-right, left], -1)


def rotary_by_pairs(x: Tensor) -> Tensor:
    even, odd, cos, sin = x[..., ::2], x[..., 1::2], COS[:, :8], SIN[:, :8]
    return torch.stack([even * cos - odd * sin, odd * cos + even * sin], -1).flatten(-2)


def rotary_into_slices(x: Tensor) -> Tensor:
    out, cos, sin = torch.empty_like(x), COS[:, :8], SIN[:, :8]
    out[..., ::2] = x[..., ::2] * cos - x[..., 1::2] * sin
    out[..., 1::2] = x[..., ::2] * sin + x[..., 1::2] * cos
    return out


def rotate_pairs(x: Tensor) -> Tensor:
    even, odd = x.unflatten(-1, (8, 2)).unbind(-1)
    return torch.stack([-odd, even], -1).flatten(-2)


def attention_masked_by_assignment(x: Tensor) -> Tensor:
    scores = x @ x.mT * torch.tensor(16.0) ** -0.5
    scores[:, :, HIDDEN] = -1e9
    return scores.softmax(-1) @ x


def attention_with_own_mask(x: Tensor) -> Tensor:
    scores = x @ x.mT / math.sqrt(16)
    scores.masked_fill_(torch.ones(32, 32).tril() == 0, -math.inf)
    return f.dropout(scores.softmax(-1), 0.1) @ x


def attention_by_einsum(x: Tensor) -> Tensor:
    scores = torch.einsum("bhid,bhjd->bhij", x, x) * 0.25
    scores = (scores - scores.amax(-1, keepdim=True).detach()).exp()
    return torch.einsum("bhij,bhjd->bhid", scores / scores.sum(-1, keepdim=True), x)


def swiglu_by_sigmoid(x: Tensor) -> Tensor:
    gate, up = f.linear(x, WIDE).split(24, -1)
    return gate * gate.sigmoid() * up


def swiglu_gated_last(gate: Tensor, up: Tensor) -> Tensor:
    return gate * up * gate.sigmoid()


def swiglu_with_adapters(x: Tensor) -> Tensor:
    def project() -> Tensor:
        return f.linear(x, WIDE) + f.linear(f.linear(f.dropout(x), SQUARE), WIDE) * 2.0

    return f.silu(project()) * project()


def gelu_with_a_tensor_constant(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + (torch.tensor(2 / math.pi).sqrt() * (x + 0.044715 * x**3)).tanh())


def norm_with_offset_weight(x: Tensor) -> Tensor:
    scale = torch.rsqrt(x.pow(2).mean(-1, True) + 1e-6)
    return (1 + WEIGHT) * x * scale


def geglu(x: Tensor) -> Tensor:
    value, gate = f.linear(x, WIDE).chunk(2, -1)
    return value * f.gelu(gate)


def layer_norm(x: Tensor) -> Tensor:
    mean = x.mean(-1, keepdim=True)
    variance = (x - mean).pow(2).mean(-1, keepdim=True)
    return WEIGHT * ((x - mean) / torch.sqrt(variance + 1e-5)) + WEIGHT


def layer_norm_centred_once(x: Tensor) -> Tensor:
    x = x - x.mean(-1, keepdim=True)
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-5) * WEIGHT


def optimizer_steps(_: Tensor) -> Tensor:
    weight = torch.nn.Parameter(torch.ones(8, 8))
    weight.grad = torch.ones(8, 8)
    for kind in (torch.optim.AdamW, torch.optim.RMSprop, torch.optim.Adafactor):
        kind([weight], foreach=False).step()
    return weight


def clip(x: Tensor) -> Tensor:
    weights = [torch.nn.Parameter(torch.ones(size)) for size in (3, 4, 5)]
    for weight in weights:
        weight.grad = weight.detach()
    torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=False)
    return x


BLOCKS: dict[str, tuple[Callable[[Tensor], Tensor], list[str]]] = {
    "norm, weight first": (
        lambda x: WEIGHT * x * torch.rsqrt(x.pow(2).mean(-1, True) + 1e-6),
        ["rms_norm"],
    ),
    "norm by sqrt": (lambda x: x / ((x * x).mean(-1, True) + 1e-6).sqrt() * WEIGHT, ["rms_norm"]),
    "norm by power": (lambda x: x * (x.square().mean(-1, True) + 1e-6) ** -0.5, ["rms_norm"]),
    "norm by length": (lambda x: x / (x.norm(2, -1, True) * 0.25 + 1e-6) * WEIGHT, ["rms_norm"]),
    "norm in place": (
        lambda x: (x * x.pow(2).mean(-1, True).add_(1e-6).rsqrt_()).mul_(WEIGHT),
        ["rms_norm"],
    ),
    "norm by clamp": (
        lambda x: x * x.pow(2).mean(-1, True).clamp_min(1e-6).rsqrt() * WEIGHT,
        ["rms_norm"],
    ),
    "norm by clamped length": (
        lambda x: x / (x.norm(2, -1, True) * 0.25).clamp(min=1e-8) * WEIGHT,
        ["rms_norm"],
    ),
    "norm by normalize": (lambda x: f.normalize(x, dim=-1) * WEIGHT * 4.0, ["rms_norm"]),
    "norm by half power": (lambda x: x / (x.pow(2).mean(-1, True) + 1e-6) ** 0.5, ["rms_norm"]),
    "norm with offset weight": (norm_with_offset_weight, ["rms_norm"]),
    "rotary from angles": (lambda x: x * COS.cos() + rotate(x) * COS.sin(), ["rotary"]),
    "rotary, times minus one": (
        lambda x: x * COS + torch.cat([-1 * x[..., 8:], x[..., :8]], -1) * SIN,
        ["rotary"],
    ),
    "rotary, scaled": (
        lambda x: x * COS.cos() * 1.1 + rotate_pairs(x) * COS.sin() * 1.1,
        ["rotary_interleaved"],
    ),
    "rotary into slices": (rotary_into_slices, ["rotary_into_slices"]),
    "rotary": (lambda x: x * COS + rotate(x) * SIN, ["rotary"]),
    "rotary, turned first": (lambda x: rotate(x) * SIN + x * COS, ["rotary"]),
    "rotary by pairs": (rotary_by_pairs, ["rotary_interleaved"]),
    "attention with own mask": (attention_with_own_mask, ["attention"]),
    "attention by einsum": (attention_by_einsum, ["attention"]),
    "attention masked by assignment": (attention_masked_by_assignment, ["attention"]),
    "attention with a bias table": (
        lambda x: (x @ x.mT + TABLE[OFFSETS]).softmax(-1) @ x,
        ["attention"],
    ),
    "attention, values last": (
        lambda x: (x @ x.mT / 4).softmax(-1) @ f.linear(x, SQUARE),
        ["attention"],
    ),
    "masked softmax": (
        lambda x: (x.repeat(1, 1, 1, 2) * 0.25).masked_fill(HIDDEN, -1e4).softmax(-1),
        ["masked_softmax"],
    ),
    "swiglu by sigmoid": (swiglu_by_sigmoid, ["swiglu"]),
    "swiglu with adapters": (swiglu_with_adapters, ["swiglu_separate"]),
    "swiglu gated last": (lambda x: swiglu_gated_last(*f.linear(x, WIDE).chunk(2, -1)), ["swiglu"]),
    "swiglu gated last, separate": (
        lambda x: swiglu_gated_last(f.linear(x, WIDE), f.linear(x, WIDE)),
        ["swiglu_separate"],
    ),
    "geglu": (geglu, ["geglu"]),
    "silu": (lambda x: x * x.sigmoid(), ["silu_by_hand"]),
    "gelu by erf": (lambda x: x * (0.5 * (1 + (x / math.sqrt(2)).erf())), ["gelu_by_hand"]),
    "gelu by tanh": (
        lambda x: 0.5 * x * (1 + torch.tanh(0.79788 * (x + 0.044715 * x * x * x))),
        ["gelu_by_hand"],
    ),
    "silu by exp": (lambda x: x / (1 + (-x).exp()), ["silu_by_hand"]),
    "gelu halved last": (lambda x: x * (1 + (x / math.sqrt(2)).erf()) / 2, ["gelu_by_hand"]),
    "gelu with a tensor constant": (gelu_with_a_tensor_constant, ["gelu_by_hand"]),
    "group norm": (lambda x: f.silu(f.group_norm(x, 2)), ["group_norm_silu"]),
    "clipping": (clip, ["clip_grad_norm"]),
    "layer norm": (layer_norm, []),
    "layer norm centred once": (layer_norm_centred_once, []),
    "scaled mlp": (lambda x: x + f.linear(f.silu(f.linear(x, SQUARE)), SQUARE) * WEIGHT, []),
    "sigmoid gate": (lambda x: f.linear(x, WIDE) * f.linear(x, WIDE).sigmoid(), []),
    "unit length": (lambda x: f.normalize(x, dim=-1), []),
    "router": (lambda x: (x @ SQUARE).softmax(-1).topk(2).values, []),
    "norm as one op": (lambda x: f.rms_norm(x, [16], WEIGHT), ["rms_norm_op"]),
    "fused attention": (lambda x: f.scaled_dot_product_attention(x, x, x), []),
    "optimizers": (optimizer_steps, []),
}
