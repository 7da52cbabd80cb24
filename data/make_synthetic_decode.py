"""Build samples/synthetic_decode_pt: a small Llama answers two requests. Every time is modelled."""

import re
import tempfile
from pathlib import Path

import torch
from ascend_model.recording import read_recording
from make_synthetic_ascend import SAMPLES, write_export
from tiny_llama import (
    HEAD_SIZE,
    HEADS,
    HIDDEN,
    VOCABULARY,
    Attention,
    DecoderLayer,
    RMSNorm,
    apply_rotary,
)
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile, record_function, schedule

LAYERS, REQUESTS, PROMPT, DECODE_STEPS = 4, 2, 512, 4


class CachedAttention(Attention):
    """Keeps its keys and values by appending to them, as the default cache of transformers does."""

    def __init__(self) -> None:
        super().__init__()
        self.cache: tuple[Tensor, Tensor] | None = None

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, mask: Tensor) -> Tensor:
        by_head = (REQUESTS, -1, HEADS, HEAD_SIZE)
        query = self.q_proj(x).view(by_head).transpose(1, 2)
        key = self.k_proj(x).view(by_head).transpose(1, 2)
        value = self.v_proj(x).view(by_head).transpose(1, 2)
        query = apply_rotary(query, cos, sin)
        key = apply_rotary(key, cos, sin)
        if self.cache:
            key = torch.cat((self.cache[0], key), dim=2)
            value = torch.cat((self.cache[1], value), dim=2)
        self.cache = key, value
        scores = torch.matmul(query, key.transpose(2, 3)) * HEAD_SIZE**-0.5
        weights = torch.softmax(scores + mask, dim=-1)
        context = torch.matmul(weights, value)
        return self.o_proj(context.transpose(1, 2).contiguous().view(x.shape))


class ServedLlama(nn.Module):
    """Maps the next tokens of each request to the logits of the last of them."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, HIDDEN)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(LAYERS))
        for layer in self.layers:
            layer.attention = CachedAttention()
        self.norm = RMSNorm()
        self.head = nn.Linear(HIDDEN, VOCABULARY, bias=False)
        length = PROMPT + DECODE_STEPS
        frequencies = 10_000 ** -(torch.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
        angles = torch.outer(torch.arange(length), frequencies).repeat(1, 2)
        self.cos, self.sin = angles.cos(), angles.sin()
        self.mask = torch.full((length, length), -torch.inf).triu(1)

    def forward(self, tokens: Tensor, start: int) -> Tensor:
        stop = start + tokens.shape[1]
        cos, sin, mask = self.cos[start:stop], self.sin[start:stop], self.mask[start:stop, :stop]
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x, cos, sin, mask)
        return self.head(self.norm(x[:, -1:].contiguous()))


def engine_step(model: ServedLlama, tokens: Tensor, start: int) -> Tensor:
    """Under the annotation that vLLM writes."""
    running, idle = f"{REQUESTS}({tokens.numel()})", "0(0)"
    context, generation = (idle, running) if start else (running, idle)
    with record_function(f"execute_context_{context}_generation_{generation}"):
        return model(tokens, start).argmax(dim=-1)


def record() -> str:
    """The Chrome trace of one prefill step and the decode steps."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model, tokens, start = ServedLlama(), torch.randint(VOCABULARY, (REQUESTS, PROMPT)), 0
    with profile(
        activities=[ProfilerActivity.CPU],
        schedule=schedule(wait=0, warmup=0, active=1 + DECODE_STEPS, repeat=1),
        record_shapes=True,
        with_stack=True,
    ) as profiler:
        for _ in range(1 + DECODE_STEPS):
            tokens, start = engine_step(model, tokens, start), start + tokens.shape[1]
            profiler.step()
    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder) / "trace.json"
        profiler.export_chrome_trace(str(exported))
        return exported.read_text(encoding="utf-8")


def main() -> None:
    trace = re.sub(r" at 0x[0-9a-f]+", "", record())
    write_export(SAMPLES / "synthetic_decode_pt", read_recording(trace))


if __name__ == "__main__":
    main()
