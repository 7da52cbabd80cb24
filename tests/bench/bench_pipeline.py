"""A real gloo job: its step as predicted without a planted delay, and as run without it."""

import tempfile
from pathlib import Path

import polars as pl

import npulens as nl
from tests.bench import gloo_pipeline
from tests.bench.report import report

DELAYS_MS = (15, 30, 60)


def recorded(folder, delay_ms):
    return nl.load_ranks(gloo_pipeline.record(folder, delay_ms), cache=False, progress=False)


def main(folder):
    actual_ms = recorded(folder / "0", 0).steps["dur_ns"].mean() / 1e6
    for delay_ms in DELAYS_MS:
        ranks = recorded(folder / str(delay_ms), delay_ms)
        steps = nl.what_if(ranks, pl.col("name") == "planted_delay", 0)
        measured_ms, predicted_ms = (
            steps[f"{n}_ns"].mean() / 1e6 for n in ("measured", "predicted")
        )
        print(f"Stages {ranks.stages['stage'].to_list()}. {ranks.verdict}")
        report(
            f"Error of the step predicted without a delay of {delay_ms} ms",
            100 * abs(predicted_ms / actual_ms - 1),
            "%",
            note=f"{measured_ms:.0f} ms with it; {predicted_ms:.0f} predicted, {actual_ms:.0f} run",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
