"""A small decoder with every kind of block. It needs no npulens.

Run as a script, it applies a saved patch, and prints the calls of torch_npu in one pass.
"""

import json
import sys

import torch
from torch import nn
from torch.nn import functional as F  # noqa: N812

from tests.fusing.checking import assert_same, load_patch

WIDTH, HEAD, WORDS = 32, 8, 50


class Norm(nn.Module):
    def __init__(self, eps):
        super().__init__()
        self.gain, self.eps = nn.Parameter(torch.randn(WIDTH)), eps

    def forward(self, x):
        return x * (x.square().mean(-1, keepdim=True) + self.eps).rsqrt() * (1 + self.gain)


def turned(x, angles):
    low, high = x.chunk(2, -1)
    return x * angles.cos() + torch.cat((-high, low), -1) * angles.sin()


class Layer(nn.Module):
    def __init__(self, act, eps):
        super().__init__()
        self.first, self.second, self.act = Norm(eps), Norm(eps), act
        self.project, self.widen = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(WIDTH, 2 * WIDTH)

    def forward(self, x, angles, hidden):
        heads = self.project(self.first(x)).unflatten(-1, (-1, HEAD)).transpose(1, 2)
        q, k, v = heads.split((4, 2, 2), 1)
        q, k = turned(q, angles), turned(k, angles)
        k, v = k.repeat_interleave(2, 1), v.repeat_interleave(2, 1)
        scores = (q @ k.mT / HEAD**0.5).masked_fill(hidden, -1e9)
        x = x + (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)
        gate, up = self.widen(self.second(x)).chunk(2, -1)
        return x + self.act(gate) * up


class Decoder(nn.Module):
    def __init__(self, layers=2, act=F.silu, eps=1e-5):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
        self.layers = nn.ModuleList(Layer(act, eps) for _ in range(layers))

    def forward(self, tokens):
        places = torch.arange(tokens.shape[1])
        angles = torch.outer(places, 0.5 ** torch.arange(HEAD // 2)).repeat(1, 2)
        x, hidden = self.embed(tokens), (places[:, None] < places) | (tokens == 0)[:, None, None]
        for layer in self.layers:
            x = layer(x, angles, hidden)
        return F.cross_entropy(self.head(x).transpose(1, 2), tokens)


def tokens(batch, length):
    return (torch.arange(batch * length).view(batch, length) * 7 % WORDS,)


if __name__ == "__main__":
    model, patched = Decoder(), load_patch(sys.argv[1]).apply(Decoder())
    patched.load_state_dict(model.state_dict())
    calls = assert_same(model, patched, tokens(3, 9))
    assert_same(model.eval(), patched.eval(), tokens(1, 1), with_gradients=False)
    assert "npulens" not in sys.modules
    print(json.dumps(calls))
