"""Blocks that an API computes, and blocks with the same ops that it does not."""

import math

import torch
from torch.nn import functional as f

_random = torch.Generator().manual_seed(0)
X, Y, Z = torch.randn(3, 2, 3, 32, 16, generator=_random)
COS, SIN = torch.randn(2, 32, 16, generator=_random)
WEIGHT, WIDE, SQUARE = torch.randn(16), torch.randn(48, 16), torch.randn(16, 16)
BY_HEAD, SINKS = torch.randn(3, 1, 16), torch.randn(2, 3, 32, 1)
HIDDEN = torch.ones(32, 32, dtype=torch.bool).triu(1)
CUBE, BATCH = torch.randn(2, 16, 16, 16), torch.randn(2, 3, 16, 16)
VOCABULARY, TARGETS = torch.randn(1000, 16), torch.arange(192)


def unit(x, axis=-1, exponent=2, of=None):
    return x * torch.rsqrt((x if of is None else of).pow(exponent).mean(axis, True) + 1e-6)


def norm_and_its_scale(x):
    scale = torch.rsqrt(x.pow(2).mean(-1, True) + 1e-6)
    return x * scale * WEIGHT + scale


def norm_and_its_variance(x):
    variance = x.pow(2).mean(-1, True)
    return (x * torch.rsqrt(variance + 1e-6) * WEIGHT).sum() + variance.sum()


def norm_and_its_unit(x):
    normed = unit(x)
    return normed * WEIGHT + normed


def norm_read_much_later(x):
    scale = torch.rsqrt(x.pow(2).mean(-1, True) + 1e-6)
    return f.linear(x * scale * WEIGHT, SQUARE).relu().cumsum(0).flip(0) / scale


def gate(x, axis=-1, order=1):
    first, second = x.chunk(2, axis)[::order]
    return f.silu(first) * second


def gate_and_its_activation(x):
    active = f.silu(f.linear(x, WIDE))
    return f.linear(active * f.linear(x, WIDE), WIDE.T), active.mean()


def gate_by_sigmoid(x, gated):
    first, second = x.chunk(2, -1)
    return first.sigmoid() * (first if gated == "itself" else second) * second


def rotary(x, join=lambda x1, x2: (-x2, x1), axis=-1, other=None):
    x1, x2 = (x if other is None else other).chunk(2, axis)
    return x * COS + torch.cat(join(x1, x2), axis) * SIN


def interleaved(x, join=lambda even, odd: (-odd, even)):
    return x * COS + torch.stack(join(x[..., ::2], x[..., 1::2]), -1).flatten(-2) * SIN


def by_pairs(x, sign=1):
    even, odd, cos, sin = x[..., ::2], x[..., 1::2], COS[:, :8], SIN[:, :8]
    if sign > 0:
        return torch.stack([even * cos - odd * sin, odd * cos + even * sin], -1)
    return torch.stack([even * cos + odd * sin, odd * cos - even * sin], -1)


def attention(x, scoring=lambda s: s, axis=-1, fill=-math.inf, weighting=lambda p: p):
    scores = scoring((x @ Y.mT * 0.25).masked_fill(HIDDEN, fill))
    return weighting(scores.softmax(axis)) @ Z


def attention_and_its_weights(x):
    weights = (x @ Y.mT * 0.25).softmax(-1)
    return (weights @ Z).sum() + weights.sum()


def attention_with_sinks_applied_later(x):
    scores = x @ Y.mT * 0.25
    return (scores.softmax(-1) @ Z) * (scores.logsumexp(-1, True) - SINKS).sigmoid()


def norm_before_a_residual(x):
    return x + f.linear(f.linear(unit(x) * WEIGHT, WIDE).relu(), WIDE.T)


def loss(x, target=TARGETS, **options):
    return f.cross_entropy(f.linear(x, VOCABULARY).flatten(0, -2), target, **options)


# Each with the rule that finds it, and words of its snippet.
REAL = {
    "norm": (lambda x: unit(x) * WEIGHT, "rms_norm", "(x, self.weight"),
    "norm, axis by number": (lambda x: WEIGHT * unit(x, 3), "rms_norm", "(x, self.weight"),
    "norm by power": (
        lambda x: x * ((x * x).mean(-1, True) + 1e-6) ** -0.5 * WEIGHT,
        "rms_norm",
        "(x, self.weight",
    ),
    "norm in fp32": (
        lambda x: WEIGHT * unit(x.bfloat16().float()).bfloat16(),
        "rms_norm",
        "(x, self.weight",
    ),
    "norm without weight": (unit, "rms_norm", "new_ones"),
    "norm, 1 + weight": (lambda x: unit(x) * (1 + WEIGHT), "rms_norm", "(x, 1 + self.weight"),
    "norm, 1 + weight first": (lambda x: (1 + WEIGHT) * unit(x), "rms_norm", "(x, 1 + self.weight"),
    "norm before a residual": (norm_before_a_residual, "rms_norm", "(x, self.weight"),
    "norm as one op": (lambda x: f.rms_norm(x, [16], WEIGHT), "rms_norm_op", "norm.eps"),
    "gate": (gate, "swiglu", "dim=-1"),
    "gate of slices": (lambda x: f.silu(x[..., :8]) * x[..., 8:], "swiglu", "dim=-1"),
    "separate gate": (
        lambda x: f.linear(f.silu(f.linear(x, WIDE)) * f.linear(x, WIDE), WIDE.T),
        "swiglu_separate",
        "gate_up_proj",
    ),
    "rotary": (rotary, "rotary", "(x, cos, sin)"),
    "interleaved rotary": (interleaved, "rotary_interleaved", 'rotary_mode="interleave"'),
    "rotary by pairs": (by_pairs, "rotary_interleaved", "repeat_interleave"),
    "attention": (attention, "attention", "npu_fusion_attention"),
    "product and bias": (lambda x: x @ SQUARE + WEIGHT, "addmm", "torch.addmm"),
}

LOOK_ALIKES = {
    "norm over channels": lambda x: unit(x, 1) * WEIGHT,
    "norm over another axis of the same size": lambda x: unit(CUBE, 2) * WEIGHT,
    "norm over two axes": lambda x: unit(x, (-2, -1)) * WEIGHT,
    "norm of fourth powers": lambda x: unit(x, exponent=4) * WEIGHT,
    "norm without its root": lambda x: x * (x.pow(2).mean(-1, True) + 1e-6) ** -1.5 * WEIGHT,
    "norm by a sum": lambda x: x * (x.pow(2).sum(-1, True) / 2 + 1e-6).rsqrt() * WEIGHT,
    "norm with a weight for each head": lambda x: unit(x) * BY_HEAD,
    "norm times a gate": lambda x: unit(x) * Y,
    "norm by groups": lambda x: unit(x.view(2, 3, 32, 4, 4)).flatten(-2) * WEIGHT,
    "norm of a transposed tensor": lambda x: unit(CUBE.mT).mT * WEIGHT,
    "norm, 1 - weight": lambda x: unit(x) * (1 - WEIGHT),
    "norm, ones + weight": lambda x: unit(x) * (torch.ones_like(WEIGHT) + WEIGHT),
    "norm without epsilon": lambda x: x * x.pow(2).mean(-1, True).rsqrt() * WEIGHT,
    "norm and its scale": norm_and_its_scale,
    "norm and its variance": norm_and_its_variance,
    "norm and its unit": norm_and_its_unit,
    "gate over tokens": lambda x: gate(x, 2),
    "gate over another axis of the same size": lambda x: gate(CUBE, 1),
    "gate of even columns": lambda x: f.silu(x[..., ::2]) * x[..., 1::2],
    "gate of two quarters": lambda x: f.silu((parts := x.chunk(4, -1))[0]) * parts[1],
    "gate and its activation": gate_and_its_activation,
    "gate made by two layers": lambda x: f.linear(f.silu(f.linear(x, SQUARE)), SQUARE) * Y,
    "gate by a sigmoid of the other half": lambda x: gate_by_sigmoid(x, "the other"),
    "sigmoid times another tensor": lambda x: x.sigmoid() * Y,
    "group norm gating another tensor": lambda x: f.group_norm(x, 3).sigmoid() * Y,
    "rotary with its sign flipped": lambda x: rotary(x, lambda x1, x2: (x2, -x1)),
    "rotary with its sign flipped by alpha": lambda x: torch.add(
        x * COS, torch.cat([-x[..., 8:], x[..., :8]], -1) * SIN, alpha=-1
    ),
    "rotary that does not swap": lambda x: x * COS + torch.cat([-x[..., :8], x[..., 8:]], -1) * SIN,
    "rotary over tokens": lambda x: rotary(x, axis=2),
    "rotary of unequal parts": lambda x: x * COS + torch.cat([-x[..., 4:], x[..., :4]], -1) * SIN,
    "rotary of columns joined as halves": lambda x: (
        x * COS + torch.cat([-x[..., 1::2], x[..., ::2]], -1) * SIN
    ),
    "rotary of halves joined as pairs": lambda x: (
        x * COS + torch.stack([-x[..., 8:], x[..., :8]], -1).flatten(-2) * SIN
    ),
    "interleaved with its sign flipped": lambda x: interleaved(x, lambda even, odd: (odd, -even)),
    "pairs with their signs flipped": lambda x: by_pairs(x, -1),
    "batched product and bias": lambda x: x @ BATCH + WEIGHT,
    "product and residual": lambda x: x @ SQUARE + Y,
    "attention over queries": lambda x: attention(x, axis=-2),
    "attention with a soft cap": lambda x: attention(x, lambda s: (s / 30).tanh() * 30),
    "attention with sinks": lambda x: attention(
        x, lambda s: torch.cat([s, SINKS], -1), weighting=lambda p: p[..., :-1]
    ),
    "attention masked with zeros": lambda x: attention(x, fill=0.0),
    "attention of squared scores": lambda x: attention(x, lambda s: s.pow(2)),
    "attention with transposed weights": lambda x: attention(x, weighting=lambda p: p.mT),
    "attention masked with zeros by where": lambda x: attention(
        x, lambda s: torch.where(HIDDEN, 0.0, s)
    ),
    "attention of exponentials": lambda x: attention(x, torch.exp),
    "attention with transposed scores": lambda x: attention(x, lambda s: s.mT),
    "attention over all pairs": lambda x: attention(
        x, lambda s: s.flatten(2), weighting=lambda p: p.view(2, 3, 32, 32)
    ),
    "attention from the right": lambda x: Z.mT @ (x @ Y.mT).softmax(-1),
    "attention with mixed weights": lambda x: (
        f.linear((x @ Y.mT).softmax(-1), BATCH.view(48, 32)[:32]) @ Z
    ),
    "attention with sinks applied later": attention_with_sinks_applied_later,
    "attention and its weights": attention_and_its_weights,
    "masked softmax over rows": lambda x: (x @ Y.mT).relu().masked_fill(HIDDEN, -1e9).softmax(2),
}

# Their ops, shapes, strides and arguments are those of a real block.
TOLD_ONLY_BY_DATA_FLOW = {
    "norm by another tensor's size": lambda x: unit(x, of=Y) * WEIGHT,
    "norm of a product": lambda x: x * ((x * Y).mean(-1, True) + 1e-6).rsqrt() * WEIGHT,
    "norm read much later": norm_read_much_later,
    "gate in the second half": lambda x: gate(x, order=-1),
    "rotary of another tensor": lambda x: rotary(x, other=Y),
    "rotary with the wrong half negated": lambda x: rotary(x, lambda x1, x2: (-x1, x2)),
}


# Each with its fit. Without shapes, a loss may have too few classes to matter.
LOSSES = {
    "loss": (loss, ["fits"]),
    "loss in two ops": (
        lambda x: f.nll_loss(f.linear(x, VOCABULARY).flatten(0, -2).log_softmax(1), TARGETS),
        ["fits"],
    ),
    "loss of few classes": (lambda x: f.cross_entropy(x.flatten(0, -2), TARGETS % 16), []),
    "summed loss": (lambda x: loss(x, reduction="sum"), ["unknown"]),
    "loss that ignores class 0": (lambda x: loss(x, ignore_index=0), ["unknown"]),
    "weighted loss": (lambda x: loss(x, weight=VOCABULARY[:, 0]), ["unknown"]),
    "smoothed loss": (lambda x: loss(x, label_smoothing=0.1), ["does not fit"]),
    "loss of soft targets": (lambda x: loss(x, torch.ones(192, 1000)), ["does not fit"]),
}


def two_norms_at_once(x):
    squares = [each.pow(2) for each in (x, Y)]
    scales = [(each + 1e-6).rsqrt() for each in [each.mean(-1, True) for each in squares]]
    units = [each * scale for each, scale in zip((x, Y), scales, strict=True)]
    return units[0] * WEIGHT + units[1] * WEIGHT


def _aside(value):
    Z.cumsum(0).mul(2).mean()
    return value


# Each with the rules that only an execution trace lets fit.
PROVEN_ONLY_BY_DATA_FLOW = {
    "two norms at once": (two_norms_at_once, ["rms_norm"] * 2),
    "norm interrupted": (
        lambda x: _aside(x * _aside(x.pow(2).mean(-1, True) + 1e-6).rsqrt()) * WEIGHT,
        ["rms_norm"],
    ),
    "gate interrupted": (
        lambda x: _aside(f.silu(f.linear(x, WIDE))) * f.linear(x, WIDE),
        ["swiglu_separate"],
    ),
    "separate gate by GELU": (
        lambda x: f.gelu(f.linear(x, WIDE)) * f.linear(x, WIDE),
        ["geglu_separate"],
    ),
    "rotary interrupted": (lambda x: rotary(x, lambda x1, x2: (_aside(-x2), x1)), ["rotary"]),
    "attention interrupted": (lambda x: attention(x, _aside, weighting=_aside), ["attention"]),
    "gate by its own sigmoid": (lambda x: gate_by_sigmoid(x, "itself"), ["swiglu"]),
    "x times its own sigmoid": (lambda x: x * x.sigmoid(), ["silu_by_hand"]),
}
