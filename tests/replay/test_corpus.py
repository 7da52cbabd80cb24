"""The path, the verdict and the replay on real captures."""

import numpy as np
import polars as pl
import pytest

import npulens as nl
from npulens.replay.change import Change
from npulens.replay.steps import replay_of
from tests.corpus import ALEXNET, CORPUS, QWEN, expected_cases, needs_corpus
from tests.replay.checks import assert_adds_up

pytestmark = [needs_corpus, pytest.mark.filterwarnings("ignore::UserWarning")]
PROFILES = CORPUS / "profiles"


def saving_ms(profile, where, scale):
    rows = nl.what_if(profile, where, scale)
    return (rows["measured_ns"] - rows["predicted_ns"]).sum() / 1e6


def among(frame):
    return pl.col("id").is_in(frame["slice"].implode())


@pytest.mark.parametrize(("path", "figures"), expected_cases("profiles/expected.json"))
def test_the_path_and_an_unchanged_replay_give_each_measured_step(path, figures):
    assert_adds_up(nl.load(path))


@pytest.mark.parametrize(
    "export", ["text/level0", "text/level1", "text/level2", "db/level0", "db/level1"]
)
def test_alexnet_is_limited_by_its_all_reduce_however_it_was_recorded(export):
    profile = nl.load(PROFILES / "msinsight/pytorch" / export / "rank0_ascend_pt")
    replay = replay_of(profile)
    assert (replay.verdict.limit, replay.warnings) == ("communication", [])
    assert replay.predict(Change())["measured_ns"].to_list() == profile.steps["dur_ns"].to_list()
    assert 0 < saving_ms(profile, pl.col("name") == "aten::item", 0) < 3
    assert 2 < saving_ms(profile, among(profile.kernels), 0) < 9
    # All four collectives are on the path, so half their time is saved.
    halved = saving_ms(profile, pl.col("name").str.starts_with("hcom_"), 0.5)
    assert halved == pytest.approx(profile.collectives["dur_ns"].sum() / 2e6, rel=0.01)
    assert 38 < halved < 54


def test_alexnet_reads_its_loss_while_the_all_reduce_runs():
    profile = nl.load(ALEXNET)
    reads = profile.slices.filter(name="aten::item")["id"]
    longest = replay_of(profile).waited_for(reads).sort("wait_ns").row(-1, named=True)
    assert (longest["cause"], round(longest["wait_ns"] / 1e6)) == ("communication", 92)


@pytest.mark.parametrize(
    ("pattern", "limit"),
    [
        ("tracelens/h100/gaunernst*", "host"),
        ("oam-tools/*_ascend_pt", "host"),
        ("msprof-analyze/timeline_advice/trace_view.json", "host"),
        ("tracelens/h100/Qwen*", "compute"),
        ("hta/ns_resolution_trace/*.gz", "compute"),
        ("tracelens/inference/vllm_decode_full/*.gz", "compute"),
        ("tracelens/mi300/*.gz", "communication"),
        ("hta/cpu_only/*.gz", "communication"),
        ("msinsight/qwen3_job/rank_0_ascend_pt", "communication"),
        ("msinsight/qwen3_job/rank_2_ascend_pt", "compute"),
        # Its device stands still for two thirds of each step, with launched work waiting.
        ("hta/negative_queue_length_values_check/*.gz", "unknown"),
    ],
)
def test_verdict(pattern, limit):
    (path,) = PROFILES.glob(pattern)
    replay = replay_of(nl.load(path))
    assert (replay.verdict.limit, replay.warnings) == (limit, [])


def test_qwen_step_leaves_out_the_backlog_that_it_first_waits_for():
    profile = nl.load(QWEN)
    rows = nl.what_if(profile, among(profile.kernels), 0)
    assert rows["measured_ns"].item() == pytest.approx(35.2e6, rel=0.01)
    # The host's own 33 ms remain.
    assert rows["predicted_ns"].item() == pytest.approx(33e6, rel=0.01)
    assert "even with free kernels the step would take 33 ms" in replay_of(profile).verdict.sentence


def test_time_in_a_full_launch_queue_is_not_host_work():
    (path,) = PROFILES.glob("hta/ns_resolution_trace/*.gz")
    profile = nl.load(path)
    free = nl.what_if(profile, among(profile.kernels), 0)["predicted_ns"]
    # The first step's launches never block, so it shows what the host needs for any of them.
    assert np.allclose(free, profile.steps["dur_ns"][0], rtol=0.25)


def test_a_head_start_of_the_host_does_not_make_a_step_shorter_than_the_host():
    (path,) = PROFILES.glob("tracelens/mi300/*.gz")
    profile = nl.load(path)
    free = nl.what_if(profile, among(profile.kernels) | among(profile.collectives), 0)
    assert np.allclose(free["predicted_ns"], profile.steps["dur_ns"], rtol=0.03)
