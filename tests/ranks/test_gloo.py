import polars as pl
import pytest

import npulens as nl
from tests.bench import gloo_pipeline
from tests.jobs import load_here

DELAY_MS = 100


def test_a_real_job_names_its_slow_stage_and_predicts_the_step_without_it(tmp_path):
    ranks = load_here(gloo_pipeline.record(tmp_path / "job", DELAY_MS, steps=2))
    assert ranks.stages["stage"].to_list() == [0, 0, 1, 1]
    assert ranks.groups.filter(name="pp")["ranks"].to_list() == [[0, 2], [1, 3]]
    assert ranks.verdict.startswith("Stage 1 sets the pace")
    assert nl.advise(ranks)["advisor"][0] == "uneven_stages"
    steps = nl.what_if(ranks, pl.col("name") == "planted_delay", 0)
    saved_ms = (steps["measured_ns"] - steps["predicted_ns"]).mean() / 1e6
    assert saved_ms == pytest.approx(gloo_pipeline.MICRO_BATCHES * DELAY_MS, rel=0.25)
    assert nl.critical_path(ranks)["dur_ns"].sum() == steps["measured_ns"].sum()
