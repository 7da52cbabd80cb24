"""Each fault is planted in a small job, and must be found and priced."""

import json
import shutil

import polars as pl
import pytest

import npulens as nl
from npulens.ranks.synthetic_pipeline import write_pipeline_job
from tests.jobs import kernel, load_here, nccl, write_rank


def job_of(folder, *ranks):
    for rank, events in enumerate(ranks):
        write_rank(folder / f"rank{rank}.json", events, rank)
    return load_here(folder)


def rounds(lengths_by_rank, kind="AllReduce", name="gemm"):
    """Each rank computes for its own time in each round, and then all exchange for 10 µs."""
    events, start = [[] for _ in lengths_by_rank], 0
    for lengths in zip(*lengths_by_rank, strict=True):
        end = start + max(lengths) + 10
        for own, length in zip(events, lengths, strict=True):
            own += [kernel(name, start, start + length), nccl(start + length, end, kind=kind)]
        start = end
    return events


def finding(ranks, advisor):
    (row,) = nl.advise(ranks).filter(advisor=advisor).to_dicts()
    return row


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    write_pipeline_job(folder, stages=2, replicas=2)
    return folder


def test_a_heavy_last_stage_and_an_exposed_reduction(folder):
    ranks = load_here(folder)
    assert (ranks.is_synthetic, ranks.warnings) == (True, [])
    assert ranks.verdict.startswith("Stage 1 sets the pace")
    uneven = finding(ranks, "uneven_stages")
    assert (uneven["rank"], uneven["ranks"], uneven["area"]) == (None, [2, 3], "pipeline")
    # Two steps of eight micro-batches, each of which takes 5 ms more on the last stage.
    assert uneven["saving_ns"] == pytest.approx(2 * 7 * 2.5e6, rel=0.15)
    assert finding(ranks, "pipeline_bubble")["ranks"] == [0, 1, 2, 3]
    reduction = nl.advise(ranks).filter(pl.col("title").str.starts_with("Gradient"))
    assert reduction["ranks"].to_list() == [[0, 1, 2, 3]]
    assert not {"slow_rank", "slow_link", "late_in_turn"} & set(nl.advise(ranks)["advisor"])
    passes = ranks.schedule.filter(rank=2, step=1)["kind"].to_list()
    assert [kind for kind in passes if kind.endswith("ward")] == ["forward", "backward"] * 8


def test_stacked_stages_keep_their_layers_apart(folder):
    layers = nl.layers(load_here(folder).stack([0, 2]))
    runs = layers.group_by("device", "layer").len().sort("device", "layer")
    # Two steps of eight micro-batches, forward and backward.
    assert runs.rows() == [(device, layer, 32) for device in (0, 1) for layer in (0, 1)]


def test_a_link_far_slower_than_its_like(folder, tmp_path):
    job = shutil.copytree(folder, tmp_path / "job")
    path = job / "rank0_ascend_pt/ASCEND_PROFILER_OUTPUT/communication_matrix.json"
    matrix = json.loads(path.read_text())
    for step in matrix.values():
        for links in step["collective"].values():
            links["0-1"]["Transit Time(ms)"] *= 4
    path.write_text(json.dumps(matrix))
    slow = finding(load_here(job), "slow_link")
    assert slow["title"] == "The HCCS link from rank 0 to 1 is slow"
    # The first stage's reduction would be 9 ms shorter in each of two steps. But the last stage
    # is only a send and a backward pass ahead of it, which take 8.4 ms.
    assert slow["saving_ns"] == pytest.approx(2 * 8.4e6, rel=0.02)
    assert "carries 5 GB/s, where others of its kind carry 20" in slow["advice"]


def test_waiting_for_a_missing_stage_is_not_transfer(folder):
    ranks = load_here([folder / "rank0_ascend_pt", folder / "rank1_ascend_pt"])
    assert ranks.warnings[0].startswith("Missing ranks: 2, 3. The world size is 4.")
    assert finding(ranks, "missing_ranks")["area"] == "pipeline"
    assert ranks.verdict.endswith("it is unknown what sets the pace.")
    assert not {"uneven_stages", "pipeline_bubble"} & set(nl.advise(ranks)["advisor"])


def test_stages_of_different_pipelines_give_no_saving(folder):
    ranks = load_here([folder / "rank0_ascend_pt", folder / "rank3_ascend_pt"])
    assert finding(ranks, "uneven_stages")["saving_ns"] is None


def test_one_whole_pipeline_gives_the_savings_of_the_job(tmp_path):
    write_pipeline_job(tmp_path, stages=4, replicas=2)
    complete = load_here(tmp_path)
    shutil.rmtree(tmp_path / "rank3_ascend_pt")
    lacking = load_here(tmp_path)
    for advisor in ("uneven_stages", "pipeline_bubble"):
        expected = finding(complete, advisor)["saving_ns"]
        assert finding(lacking, advisor)["saving_ns"] == pytest.approx(expected, rel=0.05)
    assert lacking.verdict == complete.verdict


def test_a_rank_that_is_always_slow(tmp_path):
    ranks = job_of(tmp_path, *rounds([[100] * 4, [150] * 4, [100] * 4]))
    slow = finding(ranks, "slow_rank")
    assert (slow["rank"], slow["area"], slow["saving_ns"]) == (1, "compute", 200_000)
    assert ranks.verdict.startswith("Rank 1 is late by 200 µs")


def test_one_small_hiccup_is_no_slow_rank_but_as_much_in_every_round_is(tmp_path):
    once = job_of(tmp_path / "once", *rounds([[1000] * 4, [1000, 1080, 1000, 1000]]))
    always = job_of(tmp_path / "always", *rounds([[1000] * 4, [1020] * 4]))
    assert [job.lateness["stands_out"].sum() for job in (once, always)] == [0, 1]


def test_experts_whose_busiest_rank_changes(tmp_path):
    loads = [[200, 100, 100], [100, 200, 100], [100, 100, 200]]
    ranks = job_of(tmp_path, *rounds(loads, "AllToAll", "GroupedMatmul"))
    experts = finding(ranks, "uneven_experts")
    assert experts["title"] == "Experts are unevenly loaded"
    assert experts["saving_ns"] == pytest.approx(200_000, abs=10)
    assert "slow_rank" not in nl.advise(ranks)["advisor"]


def test_ranks_that_take_turns(tmp_path):
    ranks = job_of(tmp_path, *rounds([[100, 200, 100, 200, 100], [100, 100, 200, 100, 200]]))
    assert finding(ranks, "late_in_turn")["saving_ns"] == 200_000
    assert "slow_rank" not in nl.advise(ranks)["advisor"]


def test_an_even_job_has_no_finding_of_imbalance(tmp_path):
    ranks = job_of(tmp_path, *rounds([[100] * 3] * 2))
    assert ranks.verdict.startswith("The ranks' own work sets the pace.")
    assert not {"slow_rank", "late_in_turn", "uneven_experts"} & set(nl.advise(ranks)["advisor"])


def test_most_ranks_wait_for_data(tmp_path):
    sample = nl.write_sample_job(tmp_path / "sample")
    for rank, source in enumerate([4, 5, 5, 5]):
        copy = tmp_path / f"job/rank{rank}_ascend_pt"
        shutil.copytree(sample / f"rank{source}_ascend_pt", copy)
        (copy / f"profiler_info_{source}.json").unlink()
    ranks = load_here(tmp_path / "job")
    assert ranks.verdict.startswith("Ranks 1, 2, 3 are late by up to 3 ms")
    assert "DataLoader" in ranks.verdict
    assert ranks.lateness.filter("stands_out")["times_last"].to_list() == [2, 2, 2]
