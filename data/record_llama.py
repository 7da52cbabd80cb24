"""Record two training steps of TinyLlama on the CPU into samples/llama_cpu.json.gz."""

import gzip
import json
import re
import tempfile
from pathlib import Path
from typing import Any

import torch
from tiny_llama import SEQUENCE, VOCABULARY, TinyLlama
from torch import Tensor
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile, schedule

OUTPUT = Path(__file__).parent / "samples" / "llama_cpu.json.gz"
BATCH = 4
WAIT, WARMUP, ACTIVE = 1, 2, 2


def train_step(
    model: TinyLlama, optimizer: torch.optim.Optimizer, tokens: Tensor, targets: Tensor
) -> float:
    logits = model(tokens)
    loss = functional.cross_entropy(logits.float().view(-1, VOCABULARY), targets.view(-1))
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0)
    optimizer.step()
    optimizer.zero_grad()
    return float(loss.item())


def record() -> str:
    """The Chrome trace as torch.profiler exports it."""
    # One thread keeps op times comparable on a machine that is doing other work.
    torch.set_num_threads(1)
    torch.manual_seed(0)
    # Float32: on a CPU without native half precision, such matmuls swamp every other op.
    model = TinyLlama()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    text = torch.randint(VOCABULARY, (WAIT + WARMUP + ACTIVE, BATCH, SEQUENCE + 1))
    batches = [(rows[:, :-1].contiguous(), rows[:, 1:].contiguous()) for rows in text]
    with profile(
        activities=[ProfilerActivity.CPU],
        schedule=schedule(wait=WAIT, warmup=WARMUP, active=ACTIVE, repeat=1),
        record_shapes=True,
        with_stack=True,
        with_modules=True,
        profile_memory=True,
    ) as profiler:
        for tokens, targets in batches:
            train_step(model, optimizer, tokens, targets)
            profiler.step()
    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder) / "trace.json"
        profiler.export_chrome_trace(str(exported))
        return exported.read_text(encoding="utf-8")


def anonymise(exported: str) -> dict[str, Any]:
    """The trace without the names and addresses of the recording machine; times are untouched."""
    trace: dict[str, Any] = json.loads(re.sub(r" at 0x[0-9a-f]+", "", exported))
    trace.pop("host_name", None)
    trace["traceName"] = OUTPUT.stem
    # Numbering the addresses keeps each allocation paired with its release.
    numbers: dict[int, int] = {}
    for event in trace["traceEvents"]:
        if event.get("name") == "[memory]":
            event["args"]["Addr"] = numbers.setdefault(event["args"]["Addr"], len(numbers) + 1)
    return trace


def main() -> None:
    text = json.dumps(anonymise(record()), separators=(",", ":"))
    OUTPUT.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
