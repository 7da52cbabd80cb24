import polars as pl

import npulens as nl
from npulens.replay.steps import replay_of


def assert_adds_up(profile):
    """Segments tile each step, and the replay finds the step again from work and links alone."""
    path = nl.critical_path(profile)
    # A scale of exactly 1 would be answered with the measured step whatever the graph.
    rows = nl.what_if(profile, pl.lit(True), 1 + 1e-9)
    sums = dict(path.group_by("step").agg(pl.sum("dur_ns")).iter_rows())
    for step, measured_ns, predicted_ns in rows.iter_rows():
        assert sums.get(step, 0) == measured_ns
        assert abs(predicted_ns - measured_ns) <= 2 + measured_ns * 1e-6
    shorter = nl.what_if(profile, pl.lit(True), 1 - 1e-9)
    assert (
        shorter["measured_ns"] - shorter["predicted_ns"] <= 2 + shorter["measured_ns"] * 1e-6
    ).all()
    pauses = path.select(pl.col("start_ns").diff() - pl.col("dur_ns").shift()).to_series()
    assert (pauses.drop_nulls() >= 0).all()
    assert (path["dur_ns"] > 0).all()
    assert replay_of(profile).verdict.sentence.endswith(".")
