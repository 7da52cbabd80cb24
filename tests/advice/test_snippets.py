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


TORCH_NPU = SimpleNamespace(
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
