"""How often a comparison gives a verdict on unchanged code, and whether it finds a real change.

It records on the CPU. Run it on a busy machine too. Recordings in a given folder are used again.
"""

import sys
import tempfile
from itertools import combinations, product
from pathlib import Path

import polars as pl

import npulens as nl
from tests.bench.report import report

RUNS, CHANGED_RUNS, WARMUP, STEPS = 7, 3, 2, 8


def attention():
    """A dozen ops, a few of which take all the time."""
    import torch

    x, weight = torch.randn(4, 512, 64), torch.randn(64, 192)
    inputs = torch.randn(100_000), torch.randn(200_000)

    def step(is_changed):
        for _ in range(2):
            q, k, v = (x @ weight).chunk(3, -1)
            scores = q @ k.mT * 0.125
            x + scores.softmax(-1) @ v
        inputs[is_changed].tanh()

    return step, "aten::tanh"


def training():
    """A transformer layer's forward, backward and update: some sixty ops."""
    import torch

    layer = torch.nn.TransformerEncoderLayer(128, 4, 512, activation="gelu", batch_first=True)
    optimizer, x = torch.optim.AdamW(layer.parameters()), torch.randn(4, 96, 128)
    inputs = torch.randn(100_000), torch.randn(200_000)

    def step(is_changed):
        optimizer.zero_grad()
        layer(x).square().mean().backward()
        optimizer.step()
        inputs[is_changed].tanh()

    return step, "aten::tanh"


def recordings(workload, folder):
    """Unchanged runs, runs in which one op has twice the data, and that op's name."""
    step, op = workload()
    runs = {False: [], True: []}
    for index in range(RUNS + CHANGED_RUNS):
        is_changed, place = index % 3 == 2, Path(folder, f"{workload.__name__}_{index}")
        if not place.exists():
            with nl.record(warmup=WARMUP, steps=STEPS, stacks=False, folder=place) as run:
                for _ in range(WARMUP + STEPS):
                    step(is_changed)
                    run.step()
        runs[is_changed].append(nl.load(next(place.rglob("trace.json")), cache=False))
    return runs[False], runs[True], op


def share(what, holds, **target):
    report(what, 100 * holds.mean(), "%", note=f"{holds.sum()} of {len(holds)}", **target)


def measure(workload, folder):
    unchanged, changed, op = recordings(workload, folder)
    name, is_called = workload.__name__.title(), pl.col("verdict").is_in(["faster", "slower"])
    same = [nl.compare(*pair) for pair in combinations(unchanged, 2)]
    rows = pl.concat(each.operators() for each in same)
    share(f"{name}: unchanged ops with a verdict", rows.select(is_called).to_series(), at_most=5)
    steps = pl.concat(each.breakdown.filter(part="step") for each in same)
    share(f"{name}: unchanged steps with a verdict", steps.select(is_called).to_series())
    rows = pl.concat(nl.compare(*pair).operators() for pair in product(unchanged, changed))
    share(f"{name}: a doubled op found", rows.filter(group=op)["verdict"] == "slower")


if __name__ == "__main__":
    import torch

    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        for each in (attention, training):
            measure(each, (*sys.argv[1:], scratch)[0])
