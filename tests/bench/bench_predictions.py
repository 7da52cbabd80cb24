"""The error of `nl.what_if`, against simulators and against real recordings on the CPU."""

import statistics
import sys
import time
import warnings
from dataclasses import replace

import polars as pl
import torch
from torch.profiler import record_function

import npulens as nl
from tests.bench.report import report
from tests.replay import changes, plain
from tests.replay.programs import random_program
from tests.replay.recordings import FORMATS

_STEPS = 30


def summarise(what, errors, **target):
    percents = [abs(error) * 100 for error in errors]
    note = f"mean {statistics.mean(percents):.2f}% of {len(percents):,} predictions"
    report(f"{what}: worst error", max(percents), "%", note=note, **target)


def against_simulators(programs):
    noisy = {True: [], False: []}
    for seed in range(programs):
        for form, shows in FORMATS.items():
            noisy[bool(shows["waits"])] += changes.errors(form, random_program(seed)).values()
    simple = {True: [], False: []}
    for seed in range(programs * 3):
        step, style = plain.random_step(seed + 1000), plain.random_style(seed)
        for waits in (style.waits or "rows", None):
            simple[bool(waits)] += plain.errors(step, replace(style, waits=waits)).values()
    for name, errors in (("Noisy", noisy), ("Plain", simple)):
        summarise(f"{name} simulator, stream waits recorded", errors[True], at_most=3)
        summarise(f"{name} simulator, no trace of them", errors[False])


def recording(*, load_ms=4, checks=2, blocks=4):
    """Inference with a loader that sleeps, some checks of the input, and an MLP."""
    torch.manual_seed(0)
    batch, layer = torch.randn(256, 256), torch.nn.Linear(256, 256)
    with torch.no_grad(), nl.record(warmup=3, steps=_STEPS, stacks=False) as run:
        for _ in range(3 + _STEPS):
            with record_function("load"):
                time.sleep(load_ms / 1000)
            for _ in range(checks):
                with record_function("check"):
                    batch.abs().topk(8).values.isfinite().all()
            hidden = batch
            for _ in range(blocks):
                with record_function("block"):
                    hidden = torch.nn.functional.gelu(layer(hidden)) + batch
            run.step()
    return run.profile


def quick_ns(lengths):
    """Other processes only ever add time, so the quicker steps are the program's own."""
    return lengths.quantile(0.1)


def against_recordings():
    torch.set_num_threads(1)
    # The slices to scale, by how much, and the program that is really changed in that way.
    cases = [
        ("load", 0, {"load_ms": 0}),
        ("load", 0.5, {"load_ms": 2}),
        ("check", 0, {"checks": 0}),
        ("check", 2, {"checks": 4}),
        ("block", 0.5, {"blocks": 2}),
        ("block", 3, {"blocks": 12}),
    ]
    errors, noise = [], []
    for name, scale, change in cases:
        before, after, again = recording(), recording(**change), recording()
        rows = nl.what_if(before, pl.col("name") == name, scale)
        errors.append(quick_ns(rows["predicted_ns"]) / quick_ns(after.steps["dur_ns"]) - 1)
        noise.append(quick_ns(rows["measured_ns"]) / quick_ns(again.steps["dur_ns"]) - 1)
        report(f"CPU recording, {name} × {scale:g}: error", errors[-1] * 100, "%")
    summarise("CPU recordings", errors)
    summarise("The same program recorded twice", noise)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    against_recordings()
    if programs := int(sys.argv[1]) if sys.argv[1:] else 20:
        against_simulators(programs)
