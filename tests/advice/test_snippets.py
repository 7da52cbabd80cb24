"""Runs the snippet offered for a recorded block, and compares it with that block.

`torch_npu` here is a stand-in, written from the formulas in the vendor's documentation.
"""

import math
from types import SimpleNamespace

import pytest

import npulens as nl

torch = pytest.importorskip("torch")
f = torch.nn.functional

_random = torch.Generator().manual_seed(0)
X, K, V = torch.randn(3, 2, 4, 6, 8, generator=_random)
ANGLES, WEIGHT = torch.randn(1, 1, 6, 4, generator=_random), torch.randn(8, generator=_random)
COS, SIN, SINKS = ANGLES.cos(), ANGLES.sin(), torch.randn(4, generator=_random)
FREQS = torch.complex(COS, SIN)
HALVES = {"cos": COS.repeat(1, 1, 1, 2), "sin": SIN.repeat(1, 1, 1, 2)}
PAIRS = {"cos": COS.repeat_interleave(2, -1), "sin": SIN.repeat_interleave(2, -1)}
HIDDEN = torch.ones(6, 6, dtype=torch.bool).triu(1)
EVEN, ODD = X[..., 0::2], X[..., 1::2]
MATRIX, BIAS = K[0, 0].T, WEIGHT[:6]
MODULE = SimpleNamespace(training=False, sinks=SINKS, weight=WEIGHT, eps=1e-6, proj=lambda x: x)


def rotary_mul(x, cos, sin, rotary_mode="half"):
    if rotary_mode == "half":
        first, second = x.chunk(2, -1)
        return x * cos + torch.cat([-second, first], -1) * sin
    return x * cos + torch.stack([-x[..., 1::2], x[..., 0::2]], -1).flatten(-2) * sin


def fusion_attention(q, k, v, heads, layout, *, atten_mask, scale=1, keep_prob=1, sink=None, **_):
    scores = (q @ k.mT * scale).masked_fill(atten_mask, -math.inf).exp()
    total = scores.sum(-1, keepdim=True) + (0 if sink is None else sink.exp()[:, None, None])
    return [f.dropout(scores / total, 1 - keep_prob) @ v]


def geglu(x, dim, approximate, activate_left):
    gate, value = x.chunk(2, dim)[:: 1 if activate_left else -1]
    return [f.gelu(gate, approximate=("none", "tanh")[approximate]) * value]


def cross_entropy_loss(logits, target, reduction):
    assert target.min() >= 0
    return [f.cross_entropy(logits, target, reduction=reduction)]


def top_k_top_p(logits, p, k):
    ascending, order = logits.sort()
    kth = ascending.gather(1, logits.shape[1] - k.long()[:, None])
    ascending = ascending.masked_fill(ascending < kth, -math.inf)
    is_dropped = ascending.softmax(-1).cumsum(-1) <= 1 - p[:, None]
    is_dropped[:, -1] = False
    return logits.scatter(1, order, ascending.masked_fill(is_dropped, -math.inf))


def token_permute(tokens, indices):
    order = indices.flatten().argsort(stable=True)
    return tokens[order // indices.shape[1]], order.argsort()


def grouped_matmul(x, weight, *, group_list, split_item, group_type):
    parts = x[0].tensor_split(group_list[:-1])
    return [torch.cat([part @ each for part, each in zip(parts, weight[0], strict=True)])]


TORCH_NPU = SimpleNamespace(
    npu_cross_entropy_loss=cross_entropy_loss,
    npu_top_k_top_p=top_k_top_p,
    npu_grouped_matmul=grouped_matmul,
    npu_moe_token_permute=token_permute,
    npu_moe_token_unpermute=lambda rows, order, probs: (
        rows[order].unflatten(0, probs.shape) * probs[..., None]
    ).sum(1),
    npu_moe_gating_top_k_softmax=lambda x, k: (*x.softmax(-1).topk(k), None),
    npu_fused_infer_attention_score=lambda q, k, v, num_heads, input_layout, **options: (
        fusion_attention(q, k, v, num_heads, input_layout, **options)
    ),
    npu_rotary_mul=rotary_mul,
    npu_fusion_attention=fusion_attention,
    npu_geglu=geglu,
    npu_gelu=f.gelu,
    npu_rms_norm=lambda x, gamma, epsilon: [f.rms_norm(x, gamma.shape, gamma, epsilon)],
)


def concatenated(x1, x2):
    return torch.cat([x1 * COS - x2 * SIN, x2 * COS + x1 * SIN], -1)


def attention(sinks=None):
    scores = (X @ K.mT * 0.7).masked_fill(HIDDEN, -math.inf)
    if sinks is not None:
        scores = torch.cat([scores, sinks.reshape(1, -1, 1, 1).expand(2, -1, 6, -1)], -1)
    return f.dropout(scores.softmax(-1)[..., :6], 0.5, training=False) @ V


def exact_gelu(x):
    return x * 0.5 * (1 + (x / math.sqrt(2)).erf())


def gated_by_exact_gelu():
    gate, value = X.chunk(2, -1)
    return exact_gelu(gate) * value


def unit(x):
    return x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()


@torch.no_grad()
def expert_loop():
    out = torch.zeros_like(TOKENS)
    for number in range(3):
        token, place = torch.where(CHOSEN.eq(number))
        part = (TOKENS[token] @ UP[number]).relu() @ DOWN[number]
        out.index_add_(0, token, part * SHARES[token, place, None])
    return out


@torch.no_grad()
def sampling():
    logits = LOGITS.masked_fill(LOGITS.lt(LOGITS.topk(50)[0][:, -1:]), -math.inf)
    ascending, order = logits.sort()
    is_dropped = ascending.softmax(-1).cumsum(-1) <= 1 - 0.8
    return logits.masked_fill(is_dropped.scatter(1, order, is_dropped), -math.inf)


TOKENS, LOGITS = X[0, 0], torch.randn(4, 25_000, generator=_random)
UP, DOWN = torch.randn(3, 8, 5, generator=_random), torch.randn(3, 5, 8, generator=_random)
SHARES, CHOSEN = TOKENS[:, :3].topk(2)
EXPERTS = {"x": TOKENS, "chosen": CHOSEN, "weights": SHARES, "up": UP, "down": DOWN}
ROUTER, TARGET = {"logits": TOKENS, "k": 2}, torch.tensor([5, -100, 999, 0])
ATTENTION = {"q": X, "k": K, "v": V, "hidden": HIDDEN, "scale": 0.7, "dropout_p": 0.5}
# A block, the variable that its snippet sets, and the names that it reads.
BLOCKS = {
    "halves": (lambda: rotary_mul(X, **HALVES), "x", HALVES),
    "pairs": (lambda: rotary_mul(X, **PAIRS, rotary_mode="interleave"), "x", PAIRS),
    "DeepSeek-V3": (lambda: concatenated(EVEN, ODD), "x", {"x1": EVEN, "x2": ODD}),
    "gpt-oss": (
        lambda: concatenated(*X.chunk(2, -1)),
        "x",
        {"x1": X[..., :4], "x2": X[..., 4:]},
    ),
    "pair by pair": (
        lambda: torch.stack([EVEN * COS - ODD * SIN, ODD * COS + EVEN * SIN], -1).flatten(-2),
        "x",
        {},
    ),
    "complex": (
        lambda: torch.view_as_real(torch.view_as_complex(X.unflatten(-1, (4, 2))) * FREQS).flatten(
            3
        ),
        "x",
        {"freqs": FREQS},
    ),
    "attention in eval mode": (attention, "out", ATTENTION),
    "attention with sinks": (lambda: attention(SINKS), "out", ATTENTION),
    "norm": (lambda: unit(X) * WEIGHT, "y", {}),
    "norm with 1 + weight": (lambda: unit(X) * (1 + WEIGHT), "y", {}),
    "exact GELU": (lambda: exact_gelu(X), "y", {}),
    "exact GEGLU": (gated_by_exact_gelu, "h", {"gate_is_first": True}),
    "cross-entropy": (
        lambda: f.cross_entropy(LOGITS, TARGET),
        "loss",
        {"logits": LOGITS, "target": TARGET},
    ),
    "attention in inference": (torch.no_grad()(attention), "out", ATTENTION),
    "experts": (expert_loop, "out", EXPERTS | {"activation": f.relu}),
    "router": (torch.no_grad()(lambda: TOKENS.softmax(-1).topk(2)[0]), "weights", ROUTER),
    "router, softmax last": (
        torch.no_grad()(lambda: TOKENS.topk(2)[0].softmax(-1)),
        "weights",
        ROUTER,
    ),
    "sampling": (sampling, "logits", {"logits": LOGITS, "top_k": 50, "top_p": 0.8}),
    "scaled product": (
        lambda: (X @ MATRIX) * 0.5 + BIAS,
        "y",
        {"weight": MATRIX, "bias": BIAS, "alpha": 0.5, "beta": 1},
    ),
}


@pytest.mark.parametrize("name", BLOCKS)
def test_the_snippet_computes_what_the_block_did(name, tmp_path):
    block, result, names = BLOCKS[name]
    with torch.profiler.profile(record_shapes=True) as recording:
        expected = block()
    recording.export_chrome_trace(str(tmp_path / "trace.json"))
    (code,) = nl.matches(nl.load(tmp_path / "trace.json", cache=False))["code"]
    scope = {"torch": torch, "torch_npu": TORCH_NPU, "self": MODULE, "x": X, "cos": COS, "sin": SIN}
    scope |= names
    exec(code, scope)
    torch.testing.assert_close(scope[result], expected)
