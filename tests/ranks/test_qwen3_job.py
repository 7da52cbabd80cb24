"""A real job of two stages by two replicas. Ranks 1 and 3 have only their communication tables."""

import polars as pl
import pytest

import npulens as nl
from tests.corpus import CORPUS, needs_corpus
from tests.jobs import load_here

pytestmark = needs_corpus
JOB = CORPUS / "profiles/msinsight/qwen3_job"


@pytest.fixture(scope="module")
def ranks():
    return load_here(JOB)


def test_its_layout(ranks):
    assert (list(ranks), ranks.world_size, ranks.missing) == ([0, 1, 2, 3], 4, [])
    assert ranks.groups.filter(name="pp")["ranks"].to_list() == [[0, 2], [1, 3]]
    assert ranks.stages["stage"].to_list() == [0, 0, 1, 1]
    assert ranks.stages["bubble_ns"][0] == pytest.approx(312e6, abs=1e6)
    assert set(ranks.collectives["group"]) == {"pp", "dp", "dp_cp", "mp", "embd", "default_group"}


def test_compute_agrees_with_the_profilers_own_table(ranks):
    tables = sorted(JOB.rglob("step_trace_time.csv"))
    stated_us = sorted(pl.read_csv(path)["Computing"][0] for path in tables)
    assert list(ranks.stages["computing_ns"].sort() / 1e3) == pytest.approx(stated_us, rel=1e-3)


def test_the_path_is_the_step_and_lies_mostly_on_the_last_stage(ranks):
    path = nl.critical_path(ranks)
    assert path["dur_ns"].sum() == ranks.steps["dur_ns"].item() == pytest.approx(810e6, abs=1e6)
    assert (path["start_ns"] + path["dur_ns"])[:-1].equals(path["start_ns"][1:])
    assert 400e6 < path.filter(pl.col("rank") >= 2)["dur_ns"].sum() < 580e6


def test_the_stage_that_waits_is_not_blamed(ranks):
    assert ranks.verdict.startswith("Stage 1 sets the pace: it computes for 400 ms of the 810 ms")
    assert not ranks.lateness.filter(rank=0)["stands_out"].item()
    advice = nl.advise(ranks)
    assert "pipeline" in advice["area"][:3]
    assert advice.filter(area="pipeline")["rank"].is_null().all()
    assert advice["title"].is_unique().all()
    (gradients,) = advice.filter(code="--overlap-grad-reduce")["saving_ns"]
    assert gradients == pytest.approx(45e6, rel=0.05)


def test_traffic_is_between_global_ranks(ranks):
    for source, target in [(1, 3), (3, 1)]:
        link = ranks.links.filter(source=source, target=target, transport="HCCS")
        assert link["bytes"].sum() == pytest.approx(639.1e6, abs=0.05e6)
    loaded = ranks.links.filter(pl.col("bytes") > 1e6)
    assert loaded["gb_per_s"].is_between(18.7, 21).all()
    assert "slow_link" not in nl.advise(ranks)["advisor"]


def test_ranks_without_kernels_follow_their_peers_in_a_prediction(ranks):
    is_matmul = pl.col("name").str.contains("MatMul")
    with pytest.warns(UserWarning, match="No kernels were recorded on rank 3"):
        steps = nl.what_if(ranks, is_matmul & (pl.col("rank") >= 2), 0)
    kernels = ranks[2].slices.filter(is_matmul)
    gained_ns = steps["measured_ns"].item() - steps["predicted_ns"].item()
    # All of the last stage's passes are on the path.
    assert gained_ns == pytest.approx(kernels["dur_ns"].sum(), rel=0.1)
